package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) deleteCommand() *cobra.Command {
	var approved bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Remove a sandbox and its storage",
		Long: `Removes the sandbox and the storage that is its alone. It works on a held sandbox, and
keeps the hold, which then binds any sandbox that takes the name.`,
		Example: `  sandhold delete scratch
  sandhold delete docker/agent-7 --auto-approve`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req := reconcile.DeleteRequest{Name: names[0]}
			if approved {
				return plainOutcome(w.Delete(ctx, desired, req))
			}
			if err := a.canAsk(""); err != nil {
				return outcome{}, err
			}
			report, err := w.Status(ctx, desired, reconcile.StatusRequest{Scope: reconcile.Scope{Names: names}})
			if err != nil || len(report.Sandboxes) == 0 {
				return outcome{report: report}, nil
			}
			// What is deleted is the sandbox that was shown, and not one that has its name by then.
			shown := report.Sandboxes[0]
			exact := shown.Key == req.Name || strings.Contains(req.Name, "/") // Status searches for a bare name, and Delete refuses one.
			if req.NativeID = shown.NativeID; shown.Phase != schema.Missing && len(report.Sandboxes) == 1 && exact {
				a.printer(a.stderr).Details(shown)
				if err := a.confirm(ctx, "Destroy it and its own storage?"); err != nil {
					return outcome{}, err
				}
			} else {
				req.NativeID = "none"
			}
			return plainOutcome(w.Delete(ctx, desired, req))
		}),
	}
	cmd.Flags().BoolVar(&approved, "auto-approve", false, "do not ask")
	return cmd
}
