package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) suspendCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "suspend NAME...",
		Short: "Stop sandboxes, keeping their identity and files",
		Long: `Stops each sandbox. Its storage is kept, and its processes and memory are lost.
Anyone can start it again.

If a file declares the sandbox Running, suspend refuses, because the next apply
would start it again. To keep such a sandbox down, use hold.`,
		Example: `  sandhold suspend scratch
  sandhold suspend docker/agent-7`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			return plainOutcome(w.Suspend(ctx, desired, a.scope(names)))
		}),
	}
}

// plainOutcome shows what a command did, and nothing more. Its error is in the report.
func plainOutcome(report *reconcile.Report, _ error) (outcome, error) {
	return outcome{report, view{text: func(p render.Printer) { p.Outcome(report) }}}, nil
}

// searchOutcome also says where the command has looked, if that leaves room for doubt.
func searchOutcome(report *reconcile.Report, _ error) (outcome, error) {
	return outcome{report, view{text: func(p render.Printer) {
		p.Outcome(report)
		p.Searched(report, false)
	}}}, nil
}
