package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) closeCommand() *cobra.Command {
	var req reconcile.CloseRequest
	cmd := &cobra.Command{
		Use:   "close NAME... --hold-id ID",
		Short: "Close a Released hold, so that the sandbox's mode applies again",
		Long: `Moves a hold from Released to Closed, and starts nothing itself. From the next apply on, or
at once under watch, the sandbox follows its mode, schedule or lease again. So a sandbox
that you close at night starts with its schedule in the morning.

To close the hold and start the sandbox now, use resume.`,
		Example: `  sandhold close research --hold-id h-7k2m5qx4
  sandhold close --hold-id INC-4711 --all`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			return searchOutcome(w.CloseHold(ctx, desired, req))
		}),
	}
	cmd.Flags().StringVar(&req.ID, "hold-id", "", "the hold to close, as holds prints it")
	cmd.Flags().BoolVar(&req.All, "all", false, "close it on every sandbox that has it")
	a.targetFlag(cmd, &req.Targets, "where --all looks, in place of the targets of the files and the state")
	_ = cmd.MarkFlagRequired("hold-id")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}
