package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

// guardPatience limits each call to an engine about its guard. Some of those calls reload a daemon.
const guardPatience = time.Minute

// guardRun is one guard command on one target.
type guardRun struct {
	*app
	drivers.Guarder
	target   string
	opts     drivers.GuardOptions
	approved bool
}

func (a *app) guardCommand() *cobra.Command {
	g := &guardRun{app: a}
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Make an engine itself refuse to start held sandboxes",
		Long: `Without a guard, another client such as docker or kubectl can start a held
sandbox, and sandhold can only stop it again. With a guard, the engine refuses.

The guard is an authorization plugin on Docker, an OCI hook on Podman, an
admission policy on Kubernetes, and a qemu hook on libvirt. Except on
Kubernetes, install it on the engine's own machine, as a user who may change the
engine's configuration.`,
		Example: `  sudo sandhold guard install docker
  sandhold guard print kubernetes --protect-storage
  sandhold guard status docker`,
		Args: subcommandsOnly,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	verb := func(name, short string, do func(context.Context) error) *cobra.Command {
		sub := &cobra.Command{
			Use: name + " TARGET", Short: short, Example: "  sandhold guard " + name + " docker",
			Args: arguments(1, 1), ValidArgsFunction: a.completeTargets,
			RunE: func(cmd *cobra.Command, args []string) error { return g.on(cmd.Context(), args[0], do) },
		}
		cmd.AddCommand(sub)
		return sub
	}
	install := verb("install", "Show what installing would change, ask, and install", g.install)
	uninstall := verb("uninstall", "Remove the guard, and restore the engine's settings", g.uninstall)
	emit := verb("print", "Print the guard's files, for configuration management", g.print)
	verb("status", "Verify that the guard is in force; exit 1 if not", g.status)
	for _, sub := range []*cobra.Command{install, uninstall, emit} {
		sub.Flags().StringVar(&g.opts.ConfigDir, "config-dir", "", "the engine's configuration `folder` (default its usual one)")
		if sub != uninstall {
			sub.Flags().BoolVar(&g.opts.ProtectStorage, "protect-storage", false, "also refuse removing a held sandbox, except by sandhold delete")
			sub.Flags().StringVar(&g.opts.Executable, "executable", "", "the `path` at which the engine finds sandhold (default this one)")
		}
		if sub != emit {
			approvalFlag(sub, &g.approved)
		}
	}
	cmd.AddCommand(a.guardHookCommand())
	return cmd
}

// guardHookCommand is what an engine runs.
func (a *app) guardHookCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run DRIVER [ARG...]", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hook := backends[args[0]].runGuard
			if hook == nil {
				return fmt.Errorf("the %s driver has no guard to run", args[0])
			}
			if err := hook(cmd.Context(), args[1:], a.stdin, a.getenv); err != nil {
				a.printer(a.stderr).Verbatim(err.Error()) // The engine shows this line to its client.
				a.code = exitError
			}
			return nil
		},
	}
}

func (g *guardRun) on(ctx context.Context, name string, do func(context.Context) error) error {
	desired := g.optionalFiles(ctx)
	target, ok := desired.Target(name)
	if !ok || target.Driver == "" {
		return cmp.Or(desired.Err, fmt.Errorf("no target is named %q", name))
	}
	if err := kinds.CheckAllowed(target.Driver, g.drivers); err != nil {
		return err
	}
	driver, err := g.open(target, g.getenv)
	if err != nil {
		return err
	}
	defer driver.Close()
	if g.Guarder, ok = drivers.As[drivers.Guarder](driver); !ok {
		return fmt.Errorf("the %s driver has no guard; sandhold watch stops what is started from outside", target.Driver)
	}
	if g.target = name; g.opts.Executable == "" {
		if g.opts.Executable, err = os.Executable(); err != nil {
			return err
		}
	}
	return do(ctx)
}

func patiently[T any](ctx context.Context, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, guardPatience)
	defer cancel()
	return do(ctx)
}

// guardResult is the result in JSON.
type guardResult struct {
	Steps []string             `json:"steps,omitzero"`
	Guard *drivers.GuardStatus `json:"guard,omitempty"`
	Files []drivers.GuardFile  `json:"files,omitempty"`
}

func (g *guardRun) install(ctx context.Context) error {
	done, err := g.change(ctx, g.PlanInstall)
	if err != nil {
		return err
	}
	return g.verify(ctx, done)
}

func (g *guardRun) uninstall(ctx context.Context) error {
	done, err := g.change(ctx, g.PlanUninstall)
	if err != nil {
		return err
	}
	g.conclude(reconcile.Failed(nil), view{result: guardResult{Steps: done}, text: func(p render.Printer) {
		p.Linef("%s has no guard now, so other clients can start a held sandbox.", g.target)
		p.Linef("sandhold watch, or the next apply, would stop it again.")
		showSteps(p, "Changed:", done)
	}})
	return nil
}

// change shows the steps, asks, and takes them.
func (g *guardRun) change(ctx context.Context, plan func(context.Context, drivers.GuardOptions) ([]drivers.GuardStep, error)) ([]string, error) {
	steps, err := patiently(ctx, func(ctx context.Context) ([]drivers.GuardStep, error) { return plan(ctx, g.opts) })
	if err != nil {
		return nil, err
	}
	summaries := []string{}
	for _, step := range steps {
		summaries = append(summaries, step.Summary)
	}
	if len(steps) > 0 && !g.approved {
		showSteps(g.printer(g.stderr), "To be changed:", summaries)
		if err := g.canAsk(""); err != nil {
			return nil, err
		}
		if err := g.confirm(ctx, "Make these changes?"); err != nil {
			return nil, err
		}
	}
	for i, step := range steps {
		if _, err := patiently(ctx, func(ctx context.Context) (any, error) { return nil, step.Do(ctx) }); err != nil {
			err = fmt.Errorf("step %d of %d (%s) failed: %w", i+1, len(steps), step.Summary, err)
			if i > 0 {
				err = fmt.Errorf("%w; the steps before it stay done, so run the command again, or remove the guard with: %s", err, g.uninstallCommand())
			}
			return nil, err
		}
	}
	return summaries, nil
}

// uninstallCommand returns the command that removes the guard from the place that this run works on.
func (g *guardRun) uninstallCommand() string {
	words := []string{"guard", "uninstall", g.target}
	if g.opts.ConfigDir != "" {
		words = append(words, "--config-dir", g.opts.ConfigDir)
	}
	return g.command(words)
}

// showSteps prints the steps. It prints nothing if they are nil, which means that the command never changes
// anything.
func showSteps(p render.Printer, heading string, summaries []string) {
	if len(summaries) > 0 {
		p.Paragraph(heading)
	} else if summaries != nil {
		p.Linef("No changes.")
	}
	p.Bullets("~", summaries)
}

func (g *guardRun) status(ctx context.Context) error { return g.verify(ctx, nil) }

func (g *guardRun) verify(ctx context.Context, done []string) error {
	status, err := patiently(ctx, g.VerifyGuard)
	if err != nil {
		status.Detail = err.Error()
	}
	var unverified error
	if !status.Verified {
		unverified = fmt.Errorf("no guard is verified on %s: %s", g.target, status.Detail)
	}
	if !status.Verified && done == nil && err == nil {
		unverified = fmt.Errorf("%w; to install one, run: %s", unverified, g.command([]string{"guard", "install", g.target}))
	}
	g.conclude(reconcile.Failed(unverified), view{result: guardResult{Steps: done, Guard: &status}, text: func(p render.Printer) {
		if status.Verified {
			p.Linef("The guard on %s is in force: %s.", g.target, status.Detail)
		}
		if status.ProtectsStorage {
			p.Linef("It also refuses removing a held sandbox.")
		}
		showSteps(p, "Changed:", done)
	}})
	return nil
}

func (g *guardRun) print(context.Context) error {
	files, err := g.GuardFiles(g.opts)
	if err != nil {
		return err
	}
	g.conclude(reconcile.Failed(nil), view{result: guardResult{Files: files}, text: func(p render.Printer) {
		for _, file := range files { // As YAML documents, so that kubectl apply -f - takes Kubernetes' guard.
			fmt.Fprintf(p.Out, "---\n# %s\n", text.Escape(file.Path))
			if file.Note != "" {
				p.Verbatim("# " + file.Note)
			}
			fmt.Fprintln(p.Out, strings.TrimSuffix(file.Content, "\n"))
		}
	}})
	return nil
}
