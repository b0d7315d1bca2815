package main

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

func (a *app) applyCommand() *cobra.Command {
	var flags planFlags
	var approved bool
	cmd := &cobra.Command{
		Use:   "apply [PLANFILE]",
		Short: "Bring the sandboxes to what the files declare",
		Long: `Shows the plan and asks for approval. Then, for each sandbox, it saves its
intent, makes the change, and waits until the engine shows the result. Holds go
first. If the files have errors, apply only enforces the holds on record.

Given a PLANFILE from plan --out, it makes exactly those changes, without
asking. If a sandbox has changed since the plan was saved, apply refuses that
row and carries out the others.`,
		Example: `  sandhold apply
  sandhold apply -y --max-changes 20
  sandhold apply plan.json`,
		Args: arguments(0, 1),
	}
	cmd.RunE = a.inWorkspace(func(ctx context.Context, w *workspace, args []string) (outcome, error) {
		opts := flags.options(a, cmd.Flags())
		var report *reconcile.Report
		var err error
		switch {
		case len(args) == 0 && approved:
			desired := a.requireFiles(ctx)
			report, _ = w.As(a.originOf(ctx, desired)).Converge(ctx, desired, opts)
		case len(args) == 0:
			report, err = a.applyAsking(ctx, w, opts)
		default:
			report, err = applySaved(ctx, w, args[0], opts)
		}
		_ = w.store.SweepLocks() // A lock file that stays is harmless, and the next apply tries again.
		return outcome{report, view{heading: "Applied", text: func(p render.Printer) {
			if blind(report) {
				return
			}
			p.Applied(report)
			if len(report.Changes) == 0 {
				p.Searched(report, false)
			}
		}}}, err
	})
	flags.add(cmd.Flags())
	approvalFlag(cmd, &approved)
	return cmd
}

func (a *app) applyAsking(ctx context.Context, w *workspace, opts reconcile.Options) (*reconcile.Report, error) {
	if err := a.canAsk(", or a plan saved with plan --out"); err != nil {
		return nil, err
	}
	desired := a.requireFiles(ctx)
	r := w.As(a.originOf(ctx, desired))
	plan, _ := r.Plan(ctx, desired, opts)
	if slices.ContainsFunc(plan.Changes, func(c reconcile.Change) bool { return c.Outcome == "" }) {
		p := a.printer(a.stderr)
		p.Plan(&plan.Report)
		if len(plan.Problems) > 0 { // They come last here, so that they are in sight beside the question.
			p.Gap()
			p.Problems(plan.Problems)
		}
		if err := a.confirm(ctx, "Make these changes?"); err != nil {
			return nil, err
		}
	}
	report, _ := r.Apply(ctx, plan)
	return report, nil
}

func applySaved(ctx context.Context, w *workspace, path string, opts reconcile.Options) (*reconcile.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plan, _ := w.LoadPlan(ctx, file, opts)
	report, _ := w.Apply(ctx, plan)
	return report, nil
}
