package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandhold/sandhold/reconcile"
)

// helpWidth is the width that all help fits.
const helpWidth = 80

// app is one run of the command line.
type app struct {
	world
	cancel context.CancelCauseFunc
	// handOver tells run that signals now go to a child process, and that run must wait for the child.
	handOver chan struct{}

	// args is the whole command line.
	args []string

	files, tags []string
	drivers     driverList
	statePath   string
	format      format
	selector    selector
	actor       string
	auditPath   string
	parallelism int
	timeout     time.Duration
	timeouts    reconcile.Timeouts
	noColor     bool
	remote      remoteFlags
	namespace   namespaceFlags

	// concluded makes sure that a run prints only one result, so that stdout is one JSON document.
	concluded sync.Once
	code      int
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	a.args = args
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		return a.fail(args, err)
	}
	return a.code
}

// fail ends a run that has no report. It looks for the output format in args itself, because the error may be
// that args could not be parsed.
func (a *app) fail(args []string, err error) int {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	asked := flags.StringP("output", "o", "", "")
	_ = flags.Parse(args)
	report := reconcile.Failed(err)
	a.concludeAs(format(*asked), report, view{})
	return exitCode(report)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sandhold",
		Short: "Keep agent sandboxes in their declared mode, and held ones down",
		Long: `sandhold keeps agent sandboxes in the mode that your files declare, Running or
Suspended. When one misbehaves, a hold stops it, and sandhold does not start it
again until someone has released and closed that hold.

Where a command takes a NAME, give a key from your files, or an address:
TARGET/NAME, or on Kubernetes TARGET/NAMESPACE/NAME.

Exit codes. If several apply, the first one in this list is used.
  3  a hold is recorded, but its stop or its marker is not confirmed
  1  an error
  4  refused, for example because the sandbox is held
  2  changes are pending (only with plan --detailed-exitcode)
  0  done`,
		Example: `  sandhold plan                             # show what would change, and why
  sandhold apply                            # make those changes
  sandhold hold agent-7 --reason "leaking"  # stop it now, and keep it down`,
		Args:          subcommandsOnly,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if a.format == asMarkdown && !slices.Contains([]string{"plan", "apply", "history"}, cmd.Name()) {
				return usageError(cmd, "only plan, apply and history have Markdown output")
			}
			if min(a.timeout, a.timeouts.Call, a.timeouts.Stop, a.timeouts.Resume) < 0 || a.parallelism < 0 {
				return usageError(cmd, "a timeout or --parallelism cannot be negative")
			}
			if a.timeout > 0 {
				time.AfterFunc(a.timeout, func() { a.cancel(fmt.Errorf("timed out after %s", a.timeout)) })
			}
			return a.checkFlags(cmd, args)
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	root.SetUsageTemplate(strings.NewReplacer(
		"Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}", `For the flags that commands share, such as -f and -o, see "sandhold --help".`,
		"FlagUsages ", fmt.Sprintf("FlagUsagesWrapped %d ", helpWidth),
	).Replace(root.UsageTemplate()))

	a.format = asText
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.files, "file", "f", nil, "read the file or folder at this `path`, or - for stdin; repeatable (default sandboxes.* and sandboxes/)")
	flags.StringArrayVarP(&a.tags, "tag", "t", nil, "give a CUE @tag its value, as `KEY=VALUE`; repeatable")
	flags.StringVar(&a.statePath, "state", "", "the state database's `file` (default $SANDHOLD_STATE, or $XDG_STATE_HOME/sandhold/state.db)")
	flags.VarP(&a.format, "output", "o", "text or json; for plan, apply and history also markdown")
	flags.VarP(&a.selector, "selector", "l", "choose entries of the files by their labels, such as team=ml,tier!=prod")
	flags.Var(&a.drivers, "drivers", "use only these `drivers`, such as docker,podman; recorded holds are enforced on all (default all)")
	flags.StringVar(&a.actor, "actor", "", "the `name` to record in the history (default $SANDHOLD_ACTOR, or the CI or OS user)")
	flags.StringVar(&a.auditPath, "audit-log", "", "append each event to this `file` as a line of JSON")
	flags.IntVar(&a.parallelism, "parallelism", 0, "how many sandboxes to change at once on each target; holds never wait (default 32 stops or 8 starts)")
	flags.DurationVar(&a.timeout, "timeout", 0, "begin nothing new after this long, and exit (default none)")
	flags.DurationVar(&a.timeouts.Call, "call-timeout", 0, "how long to wait for one call to an engine (default 15s)")
	flags.DurationVar(&a.timeouts.Stop, "stop-timeout", 0, "how long to wait for a stop or a delete, after its grace period (default 30s)")
	flags.DurationVar(&a.timeouts.Resume, "resume-timeout", 0, "how long to wait for a resume (default 5m)")
	flags.BoolVar(&a.noColor, "no-color", false, "print no colour, as with $NO_COLOR")
	a.remote.add(flags)
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "markdown"}, cobra.ShellCompDirectiveNoFileComp))

	chooses := a.namespace.add
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("From the files", a.validateCommand(), chooses(a.planCommand()), chooses(a.applyCommand()), chooses(a.watchCommand()))
	group("In an incident", chooses(a.statusCommand()), chooses(a.holdCommand()), chooses(a.holdsCommand()),
		chooses(a.releaseCommand()), chooses(a.closeCommand()), a.historyCommand(), chooses(a.evidenceCommand()))
	group("On one sandbox", chooses(a.suspendCommand()), chooses(a.resumeCommand()), chooses(a.leaseCommand()), a.deleteCommand())
	group("Setting up", chooses(a.importCommand()), a.forgetCommand(), a.guardCommand(), a.tokenCommand(), a.schemaCommand())
	root.AddCommand(a.versionCommand(), a.workerCommand(), manpagesCommand())
	allowDays(root)
	hideEmptyDefaults(root)
	return root
}

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s; see %s --help", fmt.Sprintf(format, args...), cmd.CommandPath())
}

// arguments accepts a command line whose number of arguments is from least to most.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, "the arguments do not fit %q", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}
