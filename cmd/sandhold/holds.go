package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) holdsCommand() *cobra.Command {
	req := reconcile.StatusRequest{OpenHolds: true}
	cmd := &cobra.Command{
		Use:   "holds",
		Short: "List the holds that are Active or Released",
		Long: `Prints one line for each open hold: its ID, its sandbox, its state, its age, who placed it,
whether the stop is confirmed, and why it was placed. It reads the holds from the back
ends too, so it shows a colleague's as well as your own.`,
		Example: `  sandhold holds
  sandhold holds -A --target prod`,
		Args: arguments(0, 0),
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, _ []string) (outcome, error) {
			req.Namespace = a.namespace.value()
			report, _ := w.Status(ctx, desired, req)
			return outcome{report, view{text: func(p render.Printer) {
				if len(report.Sandboxes) > 0 || report.Err() == nil {
					p.Holds(report.Sandboxes)
				}
				p.Searched(report, len(report.Sandboxes) == 0)
			}}}, nil
		}),
	}
	a.targetFlag(cmd, &req.Targets, "look at this target, in place of those of the files and the state")
	return cmd
}
