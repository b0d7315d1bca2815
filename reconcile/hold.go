package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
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
	// All holds every sandbox that is on the scope's targets now.
	All bool
	// NoEvidence saves nothing of what the stop destroys.
	NoEvidence bool
}

// Hold records a hold and stops its sandboxes. It works whatever state the files are in,
// and on a back end that does not answer, where the hold is recorded unconfirmed. Even
// if ctx ends while it looks at the back end, the hold is recorded.
func (r *Reconciler) Hold(ctx context.Context, desired schema.Desired, req HoldRequest) (*Report, error) {
	reason, refitted := fitReason(req.Reason)
	hold := schema.Hold{
		ID:     cmp.Or(req.ID, newHoldID()),
		Reason: reason,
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
	request.Grace, request.NoEvidence = req.Grace, req.NoEvidence
	scope := req.internal()
	scope.Urgent, scope.Everything, scope.Discover = true, req.All, true
	if req.All && (len(req.Targets) == 0 || len(req.Names) > 0 || req.Labels != nil || req.Match != nil || req.PID != 0) {
		return conclude(problem(CodeInvalid, "a hold on all sandboxes needs their target, and no other way of choosing them"))
	}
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
			return forecast(batch.Plan(ctx, found, chosen, planner), r.evidence)
		}
		return r.runCommand(ctx, batch.PlanHolds(ctx, found, chosen, planner))
	})
	return conclude(asWarnings(r.validate(desired)), all, refitted)
}

// newHoldID has 40 random bits, and only has to differ from one sandbox's other holds.
func newHoldID() string { return "h-" + strings.ToLower(rand.Text()[:8]) }
