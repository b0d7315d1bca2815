package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// HoldRequest asks for a hold on every sandbox in its scope, which must choose some.
type HoldRequest struct {
	Scope
	// Reason is required. One that is too long or has line breaks is made to fit, with a warning.
	Reason string
	// ID is the hold's. If it is empty, one is made up, unless the sandbox has an Active
	// hold with the same reason: then that one is enforced.
	ID string
	// Grace, if set, replaces the sandbox's grace period. Zero kills.
	Grace *time.Duration
	// Freeze pauses in place of stopping, where the back end can.
	Freeze bool
	// DryRun reports what would be done.
	DryRun bool
}

// Hold records a hold and stops its sandboxes. It works whatever state the files are in,
// and on a back end that does not answer, where the hold is recorded unconfirmed. Even
// if ctx ends while it looks at the back end, the hold is recorded.
func (r *Reconciler) Hold(ctx context.Context, desired schema.Desired, req HoldRequest) (*Report, error) {
	reason := strings.TrimSpace(req.Reason)
	hold := schema.Hold{
		ID:     cmp.Or(req.ID, newHoldID()),
		Reason: text.Fit(reason, schema.MaxReasonBytes),
		Actor:  r.request().Actor,
		Freeze: req.Freeze,
	}
	switch err := hold.Validate(); {
	case err != nil:
		return conclude(problem(CodeInvalid, "%v", err))
	case hold.Reason == "":
		return conclude(problem(CodeInvalid, "a hold needs a reason"))
	case req.Grace != nil && *req.Grace < 0:
		return conclude(problem(CodeInvalid, "a grace period cannot be negative"))
	}
	ctx = state.Urgent(ctx)
	request := r.commandRequest()
	request.Grace = req.Grace
	scope := req.internal()
	scope.Urgent = true
	all := r.eachChosen(ctx, desired, scope, func(found *survey.Survey, chosen []*rules.Facts) *Report {
		// A repeat, even one that finds more sandboxes, goes on under the first one's ID.
		sharedID := ""
		for _, f := range chosen {
			sharedID = cmp.Or(f.Repeats(hold), sharedID)
		}
		planner := func(f *rules.Facts) *rules.Plan {
			own := hold
			if f.Knows(sharedID) {
				own.ID = cmp.Or(req.ID, f.Repeats(hold), hold.ID)
			} else {
				own.ID = cmp.Or(req.ID, f.Repeats(hold), sharedID, hold.ID)
			}
			return rules.ForHold(f, request, own)
		}
		if req.DryRun {
			return batch.Plan(ctx, found, chosen, planner).Forecast()
		}
		return r.runCommand(ctx, batch.PlanHolds(ctx, found, chosen, planner))
	})
	if hold.Reason != reason {
		all = report.Merge(all, problem(CodeNotice, "the reason was changed to fit on one line of %d bytes", schema.MaxReasonBytes))
	}
	return conclude(asWarnings(r.validate(desired)), all)
}

// newHoldID has 40 random bits, and only has to differ from one sandbox's other holds.
func newHoldID() string { return "h-" + strings.ToLower(rand.Text()[:8]) }

// ReleaseRequest names a hold, and the sandboxes to release from it.
type ReleaseRequest struct {
	Scope
	ID string
	// All releases it on every sandbox that has it, on the targets of the scope or else
	// on those of the files and those where the state has it.
	All bool
}

// Release moves a hold from Active to Released. It starts nothing, now or later.
func (r *Reconciler) Release(ctx context.Context, desired schema.Desired, req ReleaseRequest) (*Report, error) {
	if err := (schema.Hold{ID: req.ID}).Validate(); err != nil {
		return conclude(problem(CodeInvalid, "%v", err))
	}
	planner := func(f *rules.Facts) *rules.Plan { return rules.ForRelease(f, r.commandRequest(), req.ID) }
	switch {
	case !req.All:
		return r.command(ctx, desired, req.Scope, planner)
	case len(req.Names) > 0 || req.Labels != nil || req.Match != nil:
		return conclude(problem(CodeInvalid, "choose the sandboxes or release them all, not both"))
	case desired.Err != nil:
		return conclude(Failed(r.filesError(desired)))
	}
	scope := req.internal()
	scope.Recall = func(h schema.Hold) bool { return h.ID == req.ID }
	var known atomic.Bool
	all := r.surveyor().Each(ctx, desired, scope, func(found *survey.Survey) *Report {
		bound := slices.DeleteFunc(found.Facts, func(f *rules.Facts) bool { return !f.Knows(req.ID) })
		known.CompareAndSwap(false, len(bound) > 0)
		for _, f := range bound {
			f.Selected = true
		}
		done := r.runCommand(ctx, batch.Plan(ctx, found, bound, planner))
		done.Searched = found.Search()
		return done
	})
	if !known.Load() && all.Err() == nil {
		return conclude(Failed(report.Problemf(CodeUnknownHold,
			"no sandbox has a hold %s%s; name its target if it is another", req.ID, where(all)).About(req.ID)))
	}
	return conclude(all)
}
