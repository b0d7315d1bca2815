package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) resumeCommand() *cobra.Command {
	var req reconcile.ResumeRequest
	cmd := &cobra.Command{
		Use:   "resume NAME...",
		Short: "Start sandboxes, closing their Released holds",
		Long: `The explicit act that starts a sandbox after a release. It is refused while a hold is
Active, once the sandbox has expired, and where a file declares it Suspended.

With --hold-id it undoes that Released hold. It closes the hold on every sandbox that has
it, or on those that you name, and starts only those that were running when it was placed.`,
		Example: `  sandhold resume research
  sandhold resume -l team=ml
  sandhold resume --hold-id INC-4711`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			if req.HoldID != "" {
				return searchOutcome(w.Resume(ctx, desired, req))
			}
			return plainOutcome(w.Resume(ctx, desired, req))
		}),
	}
	cmd.Flags().StringVar(&req.HoldID, "hold-id", "", "close this Released hold, and start what it stopped")
	a.targetFlag(cmd, &req.Targets, "where --hold-id looks, in place of the targets of the files and the state")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}
