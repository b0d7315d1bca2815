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
		Short: "Close a Released hold, so that the mode applies again",
		Long: `Moves a hold from Released to Closed, which ends it. This starts nothing itself.
The sandbox follows its mode, schedule or lease again from the next apply, or at
once if watch is running. For example, if you close a hold at night, the
sandbox starts with its schedule in the morning.

To close the hold and start the sandbox now, use resume.`,
		Example: `  sandhold close research --hold-id h-7k2m5qx4
  sandhold close --hold-id INC-4711 --all`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			return searchOutcome(w.CloseHold(ctx, desired, req))
		}),
	}
	cmd.Flags().StringVar(&req.ID, "hold-id", "", "the `ID` of the hold, as sandhold holds lists it")
	cmd.Flags().BoolVar(&req.All, "all", false, "close the hold on every sandbox that has it")
	a.targetFlag(cmd, &req.Targets, "the target on which --all looks (default all in the files and the state)")
	_ = cmd.MarkFlagRequired("hold-id")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}
