package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) releaseCommand() *cobra.Command {
	var req reconcile.ReleaseRequest
	cmd := &cobra.Command{
		Use:   "release NAME... --hold-id ID",
		Short: "Lift a hold, without starting anything",
		Long: `Moves a hold from Active to Released. Other clients may then start the sandbox, but sandhold
does not, whatever its mode, until resume or "state: Closed" in a file closes the hold.

A hold that a file declares Active is released in that file.`,
		Example: `  sandhold release research --hold-id h-7k2m5qx4
  sandhold release --hold-id INC-4711 --all`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			report, _ := w.Release(ctx, desired, req)
			return outcome{report, view{text: func(p render.Printer) {
				p.Outcome(report)
				p.Searched(report, false)
				var down []string
				for _, s := range report.Sandboxes {
					if len(s.Holds) > 0 && s.Holds[0].State == schema.Released && s.Phase != schema.Missing && s.Phase != schema.Running {
						down = append(down, s.Name)
					}
				}
				if len(down) > 0 && len(down) <= detailed && report.Err() == nil {
					p.Linef("To start: %s", text.Command(slices.Concat([]string{"sandhold", "resume"}, down, a.placeFlags())...))
				}
			}}}, nil
		}),
	}
	cmd.Flags().StringVar(&req.ID, "hold-id", "", "the hold to release, as hold and status print it")
	cmd.Flags().BoolVar(&req.All, "all", false, "release it on every sandbox that has it")
	a.targetFlag(cmd, &req.Targets, "where --all looks, in place of the targets of the files and the state")
	_ = cmd.MarkFlagRequired("hold-id")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}
