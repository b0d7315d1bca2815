package main

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
)

func (a *app) holdCommand() *cobra.Command {
	var req reconcile.HoldRequest
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "hold NAME... --reason TEXT",
		Short: "Stop sandboxes now, and keep them down until released",
		Long: `Records the hold in the state, then in a marker on the back end where other machines see
it, then switches off what would restart the sandbox, and stops it.

Its storage is kept. Its memory is lost, and on Kubernetes so is the pod with its own file
system. The hold first saves the process list, or the pod and its logs: see evidence.

NAME may also be what an alert gives: a bare name, a container ID, or pod/NAME with -n.

It works when the files are broken or absent, and a hold by address does not wait for slow
ones. Run again with the same reason, it finishes the same hold. It exits 3 if the hold is
recorded but the stop was not seen.`,
		Example: `  sandhold hold research --reason "unexpected outbound traffic"
  sandhold hold docker/agent-7 --reason "deleting data" --grace 0
  sandhold hold e132ae1469f6 --reason "deleting data"
  sandhold hold pod/agent-7 -n ml --reason "deleting data"
  sandhold hold --all --target docker --reason "leaked key"
  sandhold hold research --reason "keep its memory" --freeze
  sandhold hold --target docker --image agent:1.4 --reason "bad build" --dry-run
  sandhold hold --target prod -A --claim-labels team=ml --except-claim-labels pinned=true --reason "leaked key"`,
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
	cmd.RunE = a.hereOrRemoteWith(files, func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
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
				p.Outcome(report)
				p.Searched(report, false)
				a.adviseAfterHold(p, req, report)
			default:
				p.Plan(report)
				p.Searched(report, false)
				p.Linef("This was a dry run: nothing is held.")
			}
		}}}, nil
	})
	flags.StringVar(&req.Reason, "reason", "", "why; anyone who can see the sandbox can read it")
	flags.StringVar(&req.ID, "hold-id", "", "the hold's ID, such as a ticket number (default a new one)")
	flags.DurationVar(&grace, "grace", 0, "time to exit before it is killed; 0 kills (default its grace period)")
	flags.BoolVar(&req.Freeze, "freeze", false, "pause in place of stopping, to keep its memory")
	flags.BoolVar(&req.DryRun, "dry-run", false, "show what would be held")
	flags.BoolVar(&req.All, "all", false, "hold every sandbox that is on the --target now")
	flags.Var((*pidFlag)(&req.PID), "pid", "hold the sandbox that has this process, on the engine's machine")
	flags.BoolVar(&req.NoEvidence, "no-evidence", false, "do not save the process list and the logs that the stop destroys")
	a.targetFlag(cmd, &req.Targets, "where --all, --image and the labels look")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}

// adviseAfterHold prints how to release the hold, and how to put it in the files.
func (a *app) adviseAfterHold(p render.Printer, req reconcile.HoldRequest, report *reconcile.Report) {
	var ids []string
	names := map[string][]string{}
	var entries []schema.Sandbox
	reason := text.Fit(strings.TrimSpace(req.Reason), schema.MaxReasonBytes)
	for _, s := range report.Sandboxes {
		i := slices.IndexFunc(s.Holds, func(h reconcile.Hold) bool {
			return h.State == schema.Active && (h.ID == req.ID || req.ID == "" && h.Reason == reason)
		})
		if i < 0 || s.Holds[i].DeclaredAt != "" {
			continue
		}
		hold := s.Holds[i].Hold
		if names[hold.ID] = append(names[hold.ID], s.Name); len(names[hold.ID]) == 1 {
			ids = append(ids, hold.ID)
		}
		entry := schema.Sandbox{Key: s.Key, Holds: []schema.DeclaredHold{{Hold: hold}}}
		if s.Key == "" {
			entry.Key, entry.Address = strings.ReplaceAll(s.Address.String(), "/", "-"), s.Address
		}
		// Only the process driver's endpoint is a path. Its entry would need the command too.
		if s.Key != "" || !path.IsAbs(s.Endpoint) {
			entries = append(entries, entry)
		}
	}
	if len(ids) == 0 {
		return
	}

	fmt.Fprintln(p.Out, "\nTo release, which starts nothing:")
	for _, id := range ids {
		words := slices.Concat([]string{"sandhold", "release"}, names[id], []string{"--hold-id", id})
		if len(req.Names) == 0 && req.PID == 0 {
			words = slices.Concat([]string{"sandhold", "release", "--hold-id", id, "--all"}, repeated("--target", req.Targets), a.namespace.words())
		}
		p.Linef("  %s", text.Command(slices.Concat(words, a.placeFlags())...))
	}
	if yaml, err := load.Encode(load.YAML, schema.Desired{Sandboxes: entries}); err == nil && len(entries) > 0 && !req.All {
		p.Linef("")
		p.Linef("To keep it in git, commit this as %s; it is then released there:", path.Join("sandboxes", "holds", ids[0]+".yaml"))
		for line := range strings.Lines(string(yaml)) {
			p.Linef("  %s", strings.TrimSuffix(line, "\n"))
		}
		if slices.ContainsFunc(report.Sandboxes, func(s reconcile.Status) bool { return s.Key == "" && len(s.Groups) > 0 }) {
			p.Linef("An entry of its own takes a sandbox out of its group's mode, so delete the file once the hold is closed.")
		}
	}
}

// placeFlags repeats the flags by which this run found its files and its state.
func (a *app) placeFlags() []string {
	words := slices.Concat(repeated("-f", a.files), repeated("-t", a.tags), a.remote.words())
	if a.statePath != "" {
		words = append(words, "--state", a.statePath)
	}
	return words
}

func repeated(flag string, values []string) (words []string) {
	for _, value := range values {
		words = append(words, flag, value)
	}
	return words
}
