package reconcile

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// ReleaseRequest names a hold, and the sandboxes to release from it.
type ReleaseRequest struct {
	Scope
	ID string
	// All releases the hold on every sandbox that has it. It looks on the scope's targets. If the
	// scope has none, it looks on the files' targets and wherever the state has the hold.
	All bool
	// Reason says why. One that is too long or has line breaks is made to fit, with a warning.
	Reason string
}

// Release moves a hold from Active to Released. It starts nothing, now or later.
func (r *Reconciler) Release(ctx context.Context, desired schema.Desired, req ReleaseRequest) (*Report, error) {
	reason, refitted := fitReason(req.Reason)
	return conclude(refitted, r.onHold(ctx, desired, req.Scope, req.ID, req.All, func(f *rules.Facts) *rules.Plan {
		return rules.ForRelease(f, r.commandRequest(), req.ID, reason)
	}))
}

// CloseRequest names a hold, and the sandboxes on which to close it. All is as in [ReleaseRequest].
type CloseRequest struct {
	Scope
	ID  string
	All bool
}

// CloseHold moves a hold from Released to Closed. It starts nothing itself, but each sandbox's
// mode applies again from the next Apply on.
func (r *Reconciler) CloseHold(ctx context.Context, desired schema.Desired, req CloseRequest) (*Report, error) {
	return conclude(r.onHold(ctx, desired, req.Scope, req.ID, req.All, func(f *rules.Facts) *rules.Plan {
		return rules.ForClose(f, r.commandRequest(), req.ID)
	}))
}

// undo closes a hold, and then starts the sandboxes that were running when it was placed. It closes
// the hold on all sandboxes first, because a sandbox cannot start while a sandbox that it needs is
// still Released.
func (r *Reconciler) undo(ctx context.Context, desired schema.Desired, req ResumeRequest) *Report {
	everywhere := len(req.Names) == 0 && req.Labels == nil && req.Match == nil
	closed := &Report{}
	if !req.KeepReleased {
		closed, _ = r.CloseHold(ctx, desired, CloseRequest{Scope: req.Scope, ID: req.HoldID, All: everywhere})
	}
	failed, justClosed := map[string]bool{}, map[string]bool{}
	for _, change := range closed.Changes {
		justClosed[change.Name] = justClosed[change.Name] || change.Action == schema.ActionClose
	}
	for _, p := range closed.Problems {
		failed[p.Name] = failed[p.Name] || p.Severity != Warning
	}
	if failed[""] && len(closed.Sandboxes) == 0 {
		return closed
	}
	started := r.onHold(ctx, desired, req.Scope, req.HoldID, everywhere, func(f *rules.Facts) *rules.Plan {
		if failed[f.Name()] {
			return rules.Leave(f, r.commandRequest(), nil)
		}
		return rules.ForUndo(f, r.commandRequest(), req.HoldID, justClosed[f.Name()])
	})
	saidOnce := slices.DeleteFunc(closed.Problems, func(p Problem) bool { return slices.Contains(started.Problems, p) })
	return report.Merge(&Report{Changes: closed.Changes, Problems: saidOnce}, started)
}

// onHold runs a command about one hold, on the sandboxes in scope or on all that have the hold.
func (r *Reconciler) onHold(ctx context.Context, desired schema.Desired, within Scope, id string, all bool, planner rules.Planner) *Report {
	switch err := (schema.Hold{ID: id}).Validate(); {
	case err != nil:
		return problem(CodeInvalid, "%v", err)
	case !all:
		done, _ := r.command(ctx, desired, within, planner)
		return done
	case len(within.Names) > 0 || within.Labels != nil || within.Match != nil:
		return problem(CodeInvalid, "choose the sandboxes or take all that have the hold, not both")
	case desired.Err != nil:
		return Failed(r.filesError(desired))
	}
	scope := within.internal()
	scope.Recall, scope.Discover = func(h schema.Hold) bool { return h.ID == id }, true
	var known atomic.Bool
	done := r.surveyor().Each(ctx, desired, scope, func(found *survey.Survey) *Report {
		bound := slices.DeleteFunc(found.Facts, func(f *rules.Facts) bool { return !f.Knows(id) })
		known.CompareAndSwap(false, len(bound) > 0)
		for _, f := range bound {
			f.Selected = true
		}
		done := r.runCommand(ctx, batch.Plan(ctx, found, bound, planner))
		done.Searched = found.Search()
		return done
	})
	if !known.Load() && done.Err() == nil {
		return Failed(report.Problemf(CodeUnknownHold, "no sandbox has a hold %s%s; name its target if it is another", id, where(done)).About(id))
	}
	return done
}

// fitReason makes a reason fit a marker, and warns if that has changed it.
func fitReason(given string) (reason string, warning *Report) {
	given = strings.TrimSpace(given)
	if reason = text.Fit(given, schema.MaxReasonBytes); reason == given {
		return reason, &Report{}
	}
	return reason, problem(CodeNotice, "the reason was changed to fit on one line of %d bytes", schema.MaxReasonBytes)
}
