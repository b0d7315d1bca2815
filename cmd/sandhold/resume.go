package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) resumeCommand() *cobra.Command {
	var req reconcile.ResumeRequest
	cmd := &cobra.Command{
		Use:   "resume NAME...",
		Short: "Start sandboxes, closing their Released holds",
		Long: `Starts each sandbox, and closes its Released holds. It refuses if a hold is
still Active, if the sandbox has expired, or if a file declares it Suspended.

With --hold-id, it undoes one Released hold. It closes that hold on every
sandbox that has it, or on the sandboxes that you name. It then starts only the
sandboxes that were running when the hold was placed.`,
		Example: `  sandhold resume research
  sandhold resume -l team=ml
  sandhold resume --hold-id INC-4711`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			if req.HoldID != "" {
				return searchOutcome(w.Resume(ctx, desired, req))
			}
			report, _ := w.Resume(ctx, desired, req)
			held := slices.DeleteFunc(slices.Clone(report.Sandboxes), func(s reconcile.Status) bool { return !s.Held })
			var advice []render.Advice
			if len(held) <= render.Few {
				advice = a.howToEnd(held, "")
			}
			return outcome{report, view{text: func(p render.Printer) { p.Outcome(report, advice...) }}}, nil
		}),
	}
	cmd.Flags().StringVar(&req.HoldID, "hold-id", "", "close the Released hold with this `ID`, and start what it stopped")
	a.targetFlag(cmd, &req.Targets, "the target on which --hold-id looks (default all in the files and the state)")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}
