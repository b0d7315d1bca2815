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
	// ID is the hold's ID. If it is empty, Hold makes one up. But if the sandbox already has an
	// Active hold with the same reason, Hold enforces that hold instead.
	ID string
	// Grace, if set, replaces the sandbox's grace period. Zero kills.
	Grace *time.Duration
	// Freeze freezes the sandboxes instead of stopping them, if the engine can.
	Freeze bool
	// DryRun reports what would be done.
	DryRun bool
	// All holds every sandbox that is on the scope's targets now.
	All bool
	// NoEvidence saves nothing of what the stop destroys.
	NoEvidence bool
}

// Hold records a hold and stops its sandboxes. It works even if the files are broken. If an engine
// does not answer, the hold is recorded unconfirmed. The hold is also recorded if ctx ends while
// Hold is looking at the engine.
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
		// A repeated command reuses the ID of the first, even if it finds more sandboxes this time.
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

// newHoldID returns an ID with 40 random bits. That is enough, because it only has to differ from
// the other holds of the same sandbox.
func newHoldID() string { return "h-" + strings.ToLower(rand.Text()[:8]) }
