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
		Long: `Prints a line for each hold that is not Closed yet: its ID, its sandbox, its
stage, whether the stop is confirmed, its age, who placed it, and why. It reads
the markers on the engines too, so it also shows holds that others have placed.`,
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
	a.targetFlag(cmd, &req.Targets, "look only at this target (default all in the files and the state)")
	return cmd
}
