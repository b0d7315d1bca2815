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
		Long: `Destroys the sandbox, and the storage that nothing else uses. This cannot be
undone, so it asks first.

A held sandbox can be deleted. The hold stays, and applies to any new sandbox
that gets the same name.`,
		Example: `  sandhold delete scratch
  sandhold delete docker/agent-7 -y`,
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
			// Delete exactly the sandbox that the user was shown, even if another has taken its name since.
			shown := report.Sandboxes[0]
			exact := shown.Key == req.Name || strings.Contains(req.Name, "/") // Status searches for a bare name, and Delete refuses one.
			if req.NativeID = shown.NativeID; shown.Phase != schema.Missing && len(report.Sandboxes) == 1 && exact {
				a.printer(a.stderr).Details(shown)
				if err := a.confirm(ctx, "Destroy this sandbox and its own storage?"); err != nil {
					return outcome{}, err
				}
			} else {
				req.NativeID = "none"
			}
			return plainOutcome(w.Delete(ctx, desired, req))
		}),
	}
	approvalFlag(cmd, &approved)
	return cmd
}
