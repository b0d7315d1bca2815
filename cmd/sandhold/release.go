package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) releaseCommand() *cobra.Command {
	var req reconcile.ReleaseRequest
	cmd := &cobra.Command{
		Use:   "release NAME... --hold-id ID",
		Short: "Lift a hold, without starting anything",
		Long: `Moves a hold from Active to Released. This starts nothing. Other clients may
now start the sandbox, but sandhold still does not, even if its mode is Running.

To finish, close the hold: resume closes it and starts the sandbox, and close
only closes it.

If a file declares the hold, release it there, by writing "state: Released".
Without --hold-id, this releases nothing, and prints the command for each hold.`,
		Example: `  sandhold release research --hold-id h-7k2m5qx4 --reason "false alarm"
  sandhold release --hold-id INC-4711 --all`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			if req.ID == "" {
				return a.whichHold(ctx, w, desired, req), nil
			}
			report, _ := w.Release(ctx, desired, req)
			return outcome{report, view{text: func(p render.Printer) {
				p.Outcome(report, a.howToStart(req, report)...)
				p.Searched(report, false)
			}}}, nil
		}),
	}
	cmd.Flags().StringVar(&req.ID, "hold-id", "", "the `ID` of the hold, as sandhold holds lists it")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why you release it; anyone who can see the sandbox can read this `text`")
	cmd.Flags().BoolVar(&req.All, "all", false, "release the hold on every sandbox that has it")
	a.targetFlag(cmd, &req.Targets, "the target on which --all looks (default all in the files and the state)")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}

// whichHold handles a release without --hold-id. It says what to do next for each open hold.
func (a *app) whichHold(ctx context.Context, w operations, desired schema.Desired, req reconcile.ReleaseRequest) outcome {
	report, _ := w.Status(ctx, desired, reconcile.StatusRequest{Scope: req.Scope})
	advice := a.howToEnd(report.Sandboxes, req.Reason)
	missing := reconcile.Problem{Severity: reconcile.Failure, Code: reconcile.CodeInvalid, Message: "nothing was released: name the hold with --hold-id"}
	if len(advice) == 0 && report.Err() == nil {
		missing.Message = "nothing was released: no --hold-id was given, and no open hold was found"
	}
	report.Problems = append(report.Problems, missing)
	return outcome{report, view{text: func(p render.Printer) { p.Advise(advice...) }}}
}
