package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// HoldRequest asks for a hold on every sandbox in its scope, which must choose some.
type HoldRequest struct {
	Scope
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
	hold := schema.Hold{ID: cmp.Or(req.ID, newHoldID()), Reason: strings.TrimSpace(req.Reason), Actor: r.config.Origin.Actor, Freeze: req.Freeze}
	switch err := hold.Validate(); {
	case err != nil:
		return fail(problem(CodeInvalid, "%v", err))
	case hold.Reason == "":
		return fail(problem(CodeInvalid, "a hold needs a reason"))
	case req.Grace != nil && *req.Grace < 0:
		return fail(problem(CodeInvalid, "a grace period cannot be negative"))
	}
	report := r.eachChosen(ctx, desired, req.Scope, func(v *survey, chosen []*subject) *Report {
		// A repeat, even one that finds more sandboxes, goes on under the first one's ID.
		shared := hold
		for _, s := range chosen {
			if id, ok := s.activeLike(hold); ok && req.ID == "" {
				shared.ID = id
			}
		}
		p := v.plan(ctx, chosen, func(s *subject) *decision {
			o := r.explicitOrder()
			o.grace, o.holds = req.Grace, []schema.DeclaredHold{{Hold: shared}}
			if id, ok := s.activeLike(hold); ok && req.ID == "" {
				o.holds[0].ID = id
			} else if req.ID == "" && s.knows(shared.ID) {
				o.holds[0].ID = hold.ID
			}
			if s.seen.Phase == schema.Missing && (!s.creates || s.declared.Workdir == "") {
				return refuse(s, o, problem(CodeNotFound, "%s does not exist, so nothing was held; check the name", s.address))
			}
			if filed, ok := s.declaration(o.holds[0].ID); ok && filed.State != schema.Active {
				return refuse(s, o, problem(CodeSpentHold, "%s declares %s %s; an ID is used once, so use a new ID", filed.At, filed.ID, filed.State).about(filed.ID))
			}
			d := decide(s, o)
			if req.Freeze && !s.freezes && s.seen.Phase != schema.Unknown {
				d.report(problem(CodeNotice, "its back end cannot freeze, so it is stopped and its memory is lost"))
			}
			return d
		})
		if req.DryRun {
			return p.report(forecast)
		}
		return v.verifyGuard(ctx, r.dispatch(ctx, p, r.commit(context.WithoutCancel(ctx), p)))
	})
	return conclude(asWarnings(desired.Err), report)
}

// activeLike finds an Active hold that was placed for the same reason, in the same way,
// and that no file is about to release.
func (s *subject) activeLike(hold schema.Hold) (id string, ok bool) {
	for _, r := range s.holds {
		if filed, _ := s.declaration(r.ID); max(r.State, filed.State) == schema.Active && r.Reason == hold.Reason && r.Freeze == hold.Freeze {
			return r.ID, true
		}
	}
	return "", false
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
		return fail(problem(CodeInvalid, "%v", err))
	}
	planner := func(s *subject) *decision {
		o := r.explicitOrder()
		o.holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: req.ID, State: schema.Released}}}
		declared, inFiles := s.declaration(req.ID)
		active := slices.ContainsFunc(s.holds, func(r schema.Record) bool { return r.ID == req.ID && r.State == schema.Active })
		switch known := s.knows(req.ID); {
		case inFiles && declared.State == schema.Active && (active || !known):
			return refuse(s, o, problem(CodeAgainstFiles, "not released: %s declares %s Active; write state: Released there, and apply",
				declared.At, req.ID).about(req.ID))
		case !known && !inFiles && s.markerErr != nil:
			return refuse(s, o, problem(CodeFailed, "not released: this state has no hold %s, and the marker cannot be read", req.ID).about(req.ID))
		case !known && !inFiles:
			return refuse(s, o, problem(CodeUnknownHold, "not released: it has no hold %s%s", req.ID, s.activeIDs()).about(req.ID))
		}
		return decide(s, o)
	}
	if !req.All {
		return r.command(ctx, desired, req.Scope, planner)
	}

	if len(req.Names) > 0 || req.Labels != nil || req.Match != nil {
		return fail(problem(CodeInvalid, "choose the sandboxes or release them all, not both"))
	}
	if desired.Err != nil {
		return fail(desired.Err)
	}
	req.recall = func(h schema.Hold) bool { return h.ID == req.ID }
	var found atomic.Bool
	report := r.eachSite(ctx, desired, req.Scope, func(v *survey) *Report {
		bound := slices.DeleteFunc(v.subjects, func(s *subject) bool { return !s.knows(req.ID) })
		found.CompareAndSwap(false, len(bound) > 0)
		return v.verifyGuard(ctx, r.execute(ctx, v.plan(ctx, bound, planner)))
	})
	if !found.Load() && report.Err() == nil {
		return fail(problem(CodeUnknownHold, "no sandbox has a hold %s on the targets of the files or the state; name its target if it is another", req.ID).about(req.ID))
	}
	return conclude(report)
}

func (s *subject) activeIDs() string {
	var ids []string
	for _, r := range s.holds {
		if r.State == schema.Active && r.ID != "" {
			ids = append(ids, r.ID)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return "; it is held by " + strings.Join(slices.Compact(ids), ", ")
}
