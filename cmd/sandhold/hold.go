package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) holdCommand() *cobra.Command {
	var req reconcile.HoldRequest
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "hold NAME... --reason TEXT",
		Short: "Stop sandboxes now, and keep them down until released",
		Long: `Stops each sandbox, and keeps sandhold from starting it again. Other clients
are refused too if a guard is installed: see sandhold guard --help.

A stop keeps the sandbox's storage, and loses its processes and memory. On
Kubernetes it also loses the pod's own file system. Just before the stop, the
process list or the pod's logs are saved: see sandhold evidence --help.

NAME can be a key from your files, an address, a bare name, a container ID, or
pod/NAME with -n. No files are needed, and broken files are no obstacle.

The hold is saved first in the state database, and then in a marker on the
engine, where other machines see it. Exit code 3 means that the hold is saved,
but its stop or its marker was not confirmed. Run the same command again: with
the same reason, it finishes the same hold.`,
		Example: `  sandhold hold research --reason "unexpected outbound traffic"
  sandhold hold docker/agent-7 --reason "deleting data" --grace 0
  sandhold hold e132ae1469f6 --reason "deleting data"
  sandhold hold pod/agent-7 -n ml --reason "deleting data"
  sandhold hold research --reason "keep its memory" --freeze
  sandhold hold --all --target docker --reason "leaked key"
  sandhold hold --target docker --image agent:1.4 --reason "bad" --dry-run
  sandhold hold --target prod -A --claim-labels team=ml --reason "leaked key"`,
		ValidArgsFunction: a.completeNames,
	}
	flags := cmd.Flags()
	match := addMatchFlags(flags)
	files := func(ctx context.Context, w *workspace, names []string) schema.Desired {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel() // This ends a CUE worker that has run away.
		scope := a.scope(names)
		scope.Targets = req.Targets
		w.abandoned.Add(1)
		return a.filesForHold(ctx, w.store, scope, func() schema.Desired {
			defer w.abandoned.Done()
			return a.optionalFiles(ctx)
		})
	}
	body := a.hereOrRemoteWith(files, func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
		req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
		if flags.Changed("grace") {
			req.Grace = &grace
		}
		req.Match = match()
		report, _ := w.Hold(ctx, desired, req)
		return outcome{report, view{text: func(p render.Printer) {
			switch {
			case blind(report):
			case !req.DryRun:
				placed := placedBy(req, report)
				p.Outcome(report, a.howToRelease(req, placed)...)
				p.Searched(report, false)
				if !req.All && report.Err() == nil {
					showHoldAsFile(p, placed)
				}
			default:
				p.Linef("This is a dry run, so nothing is held.")
				p.Plan(report)
				p.Searched(report, false)
			}
		}}}, nil
	})
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := body(cmd, names); err != nil { // The state or the server could not be opened. Later failures are in the report.
			return fmt.Errorf("nothing was held or stopped: %w", err)
		}
		return nil
	}
	flags.StringVar(&req.Reason, "reason", "", "why you hold it; anyone who can see the sandbox can read this `text`")
	flags.StringVar(&req.ID, "hold-id", "", "give the hold this `ID`, such as a ticket number (default a random ID)")
	flags.DurationVar(&grace, "grace", 0, "how long the sandbox gets to exit before it is killed; 0 kills at once (default its own, often 10s on Docker and 30s on Kubernetes)")
	flags.BoolVar(&req.Freeze, "freeze", false, "freeze the sandbox instead of stopping it, which keeps its memory; to thaw it, release and then resume")
	flags.BoolVar(&req.DryRun, "dry-run", false, "show what would be held, and hold nothing")
	flags.BoolVar(&req.All, "all", false, "hold every sandbox that is on the --target now")
	flags.Var((*pidFlag)(&req.PID), "pid", "hold the sandbox that this process runs in; use it on the engine's machine")
	flags.BoolVar(&req.NoEvidence, "no-evidence", false, "do not save the process list and the logs that the stop destroys")
	a.targetFlag(cmd, &req.Targets, "the target on which --all, --image and the label flags look")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}
