package main

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/reconcile"
)

// tokenRun is one run of a token command.
type tokenRun struct {
	*app
	path string
}

func (a *app) tokenCommand() *cobra.Command {
	t := &tokenRun{app: a}
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the API's tokens",
		Long: `Tokens are stored as hashes, in a file on the machine that runs watch --listen.
The server reads that file for every request, so a change needs no restart.`,
		Example: `  sandhold token create alerts --scope hold
  sandhold token revoke alerts`,
		Args: subcommandsOnly,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, "token needs a subcommand: create, list or revoke")
		},
	}
	cmd.PersistentFlags().StringVar(&t.path, "tokens", "", "the `file` of tokens (default tokens.json beside the state)")
	cmd.AddCommand(t.createCommand(), t.listCommand(), t.revokeCommand())
	return cmd
}

func (t *tokenRun) createCommand() *cobra.Command {
	var scopes []string
	var limits tokens.Limits
	var life time.Duration
	cmd := &cobra.Command{
		Use:   "create NAME --scope SCOPE",
		Short: "Create a token, and print its secret once",
		Long: `The history records NAME as the actor of everything that the token does.

Give each scope that the token needs, because no scope includes another:
  read      status, history, plan and the stream of changes
  operate   suspend and resume
  hold      hold, and POST /alerts/alertmanager
  release   release; with operate, also a resume that closes a Released hold
  delete    delete
  lease     lease, and GET /wake/NAME
  evidence  evidence, which has the logs and processes of a held sandbox

--target, --namespace and --match confine the token to the sandboxes that fit
all of them. Whoever uses the token cannot see that other sandboxes exist.

The token is added to tokens.json beside the state, or to the file that you give
with --tokens.`,
		Example: `  sandhold token create alerts --scope hold
  sandhold token create ml --scope read,lease --target prod -n ml --expires 30d
  export SANDHOLD_TOKEN=$(sandhold token create portal --scope read,operate)`,
		Args: arguments(1, 1),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("expires") && life <= 0 {
				return usageError(cmd, "--expires must be more than zero; leave it out for a token that does not expire")
			}
			return nil
		},
		RunE: t.withFile(func(file tokens.File, args []string) (view, error) {
			now := t.now().UTC()
			token := tokens.Token{Name: args[0], CreatedAt: now.Truncate(time.Second), Limits: limits}
			token.Namespaces = slices.Compact(slices.Sorted(slices.Values(limits.Namespaces)))
			if life > 0 {
				token.ExpiresAt = now.Add(life).Truncate(time.Millisecond)
			}
			for _, scope := range scopes {
				if !token.Has(tokens.Scope(scope)) {
					token.Scopes = append(token.Scopes, tokens.Scope(scope))
				}
			}
			secret, err := file.Create(token)
			return view{result: map[string]any{"token": token, "secret": secret}, text: func(p render.Printer) {
				t.printer(t.stderr).Linef("Created %s in %s. Its secret is shown only this once.", token.Name, file)
				p.Verbatim(secret)
			}}, err
		}),
	}
	cmd.Flags().StringSliceVar(&scopes, "scope", nil, "read, operate, hold, release, delete, lease or evidence; repeatable")
	cmd.Flags().StringVar(&limits.Target, "target", "", "confine it to the sandboxes of this `target`")
	cmd.Flags().StringSliceVarP(&limits.Namespaces, "namespace", "n", nil, "confine it to this Kubernetes `namespace`; repeatable")
	cmd.Flags().StringToStringVar(&limits.Match, "match", nil, "confine it to the sandboxes with these labels (`K=V`) on their engine")
	cmd.Flags().DurationVar(&life, "expires", 0, "let the token expire after this long, such as 12h or 30d")
	_ = cmd.MarkFlagRequired("scope")
	_ = cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions(scopeWords(tokens.Scopes()), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (t *tokenRun) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show each token's name, scopes, expiry and bounds",
		Example: "  sandhold token list",
		Args:    arguments(0, 0),
		RunE: t.withFile(func(file tokens.File, _ []string) (view, error) {
			all, err := file.List()
			return view{result: map[string]any{"tokens": all}, text: func(p render.Printer) {
				if len(all) == 0 {
					p.Linef("No tokens in %s.", file)
					return
				}
				var rows [][]string
				for _, token := range all {
					rows = append(rows, []string{
						token.Name, strings.Join(scopeWords(token.Scopes), ","), token.CreatedAt.Format(time.DateOnly),
						expiryWords(token.Limits, t.now()), boundsWords(token.Limits),
					})
				}
				p.Table([]string{"NAME", "SCOPES", "CREATED", "EXPIRES", "CONFINED TO"}, rows)
			}}, err
		}),
	}
}

func (t *tokenRun) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token, and end its streams",
		Example: "  sandhold token revoke alerts",
		Args:    arguments(1, 1),
		RunE: t.withFile(func(file tokens.File, args []string) (view, error) {
			return view{
				result: map[string]string{"revoked": args[0]},
				text:   func(p render.Printer) { p.Linef("Revoked %s.", args[0]) },
			}, file.Revoke(args[0])
		}),
	}
}

func (t *tokenRun) withFile(do func(tokens.File, []string) (view, error)) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		file, err := t.tokenFile(t.path)
		if err != nil {
			return err
		}
		shown, err := do(file, args)
		if err == nil {
			t.conclude(reconcile.Failed(nil), shown)
		}
		return err
	}
}

// tokenFile is the given file, or else the one beside the state.
func (a *app) tokenFile(given string) (tokens.File, error) {
	if given != "" {
		return tokens.File(given), nil
	}
	state, err := a.stateFile()
	return tokens.File(filepath.Join(filepath.Dir(state), "tokens.json")), err
}

func expiryWords(limits tokens.Limits, now time.Time) string {
	switch at := limits.ExpiresAt.UTC().Format(time.RFC3339); {
	case limits.ExpiresAt.IsZero():
		return "never"
	case limits.Expired(now):
		return at + " (expired)"
	default:
		return at
	}
}

// boundsWords gives a token's bounds as the flags that set them.
func boundsWords(limits tokens.Limits) string {
	var words []string
	if limits.Target != "" {
		words = append(words, "--target", limits.Target)
	}
	if len(limits.Namespaces) > 0 {
		words = append(words, "--namespace", strings.Join(limits.Namespaces, ","))
	}
	for _, key := range slices.Sorted(maps.Keys(limits.Match)) {
		words = append(words, "--match", key+"="+limits.Match[key])
	}
	return cmp.Or(strings.Join(words, " "), "-")
}

func scopeWords(scopes []tokens.Scope) []string {
	words := make([]string, len(scopes))
	for i, scope := range scopes {
		words[i] = string(scope)
	}
	return words
}
