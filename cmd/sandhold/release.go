package main

import (
	"context"
	"fmt"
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
does not, whatever its mode, until resume, close or "state: Closed" in a file closes the hold.

Without --hold-id it releases nothing, and prints the command for each open hold.

A hold that a file declares Active is released in that file.`,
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
				p.Outcome(report)
				p.Searched(report, false)
				var down []string
				for _, s := range report.Sandboxes {
					if len(s.Holds) > 0 && s.Holds[0].State == schema.Released && s.Phase != schema.Missing && s.Phase != schema.Running {
						down = append(down, s.Name)
					}
				}
				switch {
				case len(down) == 0 || report.Err() != nil:
				case req.All:
					undo := slices.Concat([]string{"sandhold", "resume", "--hold-id", req.ID}, repeated("--target", req.Targets), a.namespace.words())
					p.Linef("To start what the hold stopped: %s", text.Command(slices.Concat(undo, a.placeFlags())...))
				case len(down) <= detailed:
					p.Linef("To start: %s", text.Command(slices.Concat([]string{"sandhold", "resume"}, down, a.placeFlags())...))
				}
			}}}, nil
		}),
	}
	cmd.Flags().StringVar(&req.ID, "hold-id", "", "the hold to release, as hold and status print it")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why; anyone who can see the sandbox can read it")
	cmd.Flags().BoolVar(&req.All, "all", false, "release it on every sandbox that has it")
	a.targetFlag(cmd, &req.Targets, "where --all looks, in place of the targets of the files and the state")
	_ = cmd.RegisterFlagCompletionFunc("hold-id", a.completeHoldIDs)
	return cmd
}

// whichHold answers a release that names no hold with the command for each open one.
func (a *app) whichHold(ctx context.Context, w operations, desired schema.Desired, req reconcile.ReleaseRequest) outcome {
	report, _ := w.Status(ctx, desired, reconcile.StatusRequest{Scope: req.Scope})
	var advice []string
	for _, s := range report.Sandboxes {
		for _, hold := range s.Holds {
			words := []string{"sandhold", "release", s.Name, "--hold-id", hold.ID}
			about := fmt.Sprintf(`%s is held by %s "%s".`, s.Name, hold.ID, hold.Reason)
			switch {
			case hold.State == schema.Closed || hold.ID == "":
				continue
			case hold.State == schema.Released:
				words[1], about = "close", fmt.Sprintf("%s is already released from %s. To close that hold:", s.Name, hold.ID)
			case hold.DeclaredAt != "":
				advice = append(advice, about+" To release it, write state: Released at "+hold.DeclaredAt+", and apply.")
				continue
			case req.Reason != "":
				words = append(words, "--reason", req.Reason)
				fallthrough
			default:
				about += " To release it:"
			}
			advice = append(advice, about, "  "+text.Command(slices.Concat(words, a.placeFlags())...))
		}
	}
	missing := reconcile.Problem{Severity: reconcile.Failure, Code: reconcile.CodeInvalid, Message: "nothing was released: name the hold with --hold-id"}
	if len(advice) == 0 && report.Err() == nil {
		missing.Message = "nothing was released: no --hold-id was given, and no open hold was found"
	}
	report.Problems = append(report.Problems, missing)
	return outcome{report, view{text: func(p render.Printer) {
		for _, line := range advice {
			p.Linef("%s", line)
		}
	}}}
}
