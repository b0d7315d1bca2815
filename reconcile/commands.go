package reconcile

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sandhold/sandhold/schema"
)

// Suspend stops the sandboxes in scope, except where the files declare them Running.
func (r *Reconciler) Suspend(ctx context.Context, desired schema.Desired, scope Scope) (*Report, error) {
	return r.command(ctx, desired, scope, func(s *subject) *decision {
		o := r.explicitOrder()
		o.mode = schema.ModeSuspended
		switch {
		case s.mode(o.now) == schema.ModeRunning && !s.held() && !s.declared.Expired(o.now):
			return refuse(s, o, s.against("suspended", schema.ModeRunning, "; change that, or place a hold"))
		case s.seen.Phase == schema.Missing && !s.creates:
			return refuse(s, o, s.notFound())
		}
		return decide(s, o)
	})
}

// ResumeRequest asks for sandboxes to be started.
type ResumeRequest struct {
	Scope
	// KeepReleased refuses a sandbox that has a Released hold, in place of closing that.
	KeepReleased bool
}

// Resume closes the Released holds of the sandboxes in scope and starts them. It refuses
// one that is held, that has expired, or that the files declare Suspended.
func (r *Reconciler) Resume(ctx context.Context, desired schema.Desired, req ResumeRequest) (*Report, error) {
	return r.command(ctx, desired, req.Scope, func(s *subject) *decision {
		o := r.explicitOrder()
		// Only an apply releases: a release that is in the files and not yet applied counts for nothing here.
		o.holds = furthest(s.declared.Holds)
		o = o.holdsOnly()
		asFiled := decide(s, o)
		o.holds, o.mode, o.settings, o.explicit, o.why = nil, schema.ModeRunning, true, true, asked
		switch {
		case asFiled.troubled():
			return refuse(s, o, asFiled.firstTrouble())
		case asFiled.held(), req.KeepReleased && vetoOf(s.holds) != nil:
			return refuse(&asFiled.subject, o, vetoOf(asFiled.holds))
		case s.markerErr != nil: // Which groups it is in, and so which holds it has, is unknown.
			return refuse(s, o, problem(CodeUnreachable, "not resumed: %v", s.markerErr))
		case s.mode(o.now) == schema.ModeSuspended:
			return refuse(s, o, s.against("resumed", schema.ModeSuspended, "; change that, and apply"))
		case s.declared.Expired(o.now):
			return refuse(s, o, problem(CodeAgainstFiles, "not resumed: it expired at %s; move its shutdownTime (%s)",
				stamp(s.declared.ShutdownTime), s.declared.At))
		}
		for _, h := range s.holds {
			o.holds = append(o.holds, schema.DeclaredHold{Hold: schema.Hold{ID: h.ID, State: schema.Closed}})
		}
		for _, h := range s.declared.Holds {
			if !s.knows(h.ID) && req.KeepReleased && h.State == schema.Released {
				return refuse(s, o, vetoOf([]schema.Record{{Hold: h.Hold}}))
			}
			h.State = schema.Closed
			o.holds = append(o.holds, h)
		}
		d := decide(s, o)
		if d.troubled() { // Closing is for starting, so it does not happen alone.
			return refuse(s, o, d.firstTrouble())
		}
		return d
	})
}

// DeleteRequest names one sandbox to delete.
type DeleteRequest struct {
	Name string
	// NativeID, if set, refuses any other sandbox of that name.
	NativeID string
}

// Delete removes a sandbox and its own storage. It works on a held one, and keeps the hold.
func (r *Reconciler) Delete(ctx context.Context, desired schema.Desired, req DeleteRequest) (*Report, error) {
	if slices.ContainsFunc(desired.Sandboxes, func(s schema.Sandbox) bool { return s.Key == req.Name && s.Match != nil }) {
		return fail(problem(CodeInvalid, "%s is a group; delete its members one at a time, by address", req.Name))
	}
	return r.command(ctx, desired, Scope{Names: []string{req.Name}}, func(s *subject) *decision {
		o := r.explicitOrder()
		o.remove = true
		missing := s.seen.Phase == schema.Missing
		switch {
		case missing && !s.inFiles() && s.last != schema.ActionDelete && !s.intends(schema.ActionDelete):
			return refuse(s, o, s.notFound())
		case !missing && s.seen.Phase != schema.Unknown && req.NativeID != "" && req.NativeID != s.seen.NativeID:
			return refuse(s, o, problem(CodeStale, "not deleted: it has been recreated"))
		}
		return decide(s, o)
	})
}

// StatusRequest says which sandboxes to report on.
type StatusRequest struct {
	Scope
	// Held leaves out those with no Active hold, and adds the targets where the state has one.
	Held bool
	// Check makes it a problem that a hold's stop or marker is not confirmed.
	Check bool
}

// Status reports what is wanted and what is seen. It writes nothing.
func (r *Reconciler) Status(ctx context.Context, desired schema.Desired, req StatusRequest) (*Report, error) {
	if req.Held {
		req.recall = func(h schema.Hold) bool { return h.State == schema.Active }
	}
	var looked atomic.Bool
	report := r.eachSite(ctx, desired, req.Scope, func(v *survey) *Report {
		looked.Store(true)
		p := v.plan(ctx, v.chosen(), func(s *subject) *decision {
			filed := decide(s, r.blankOrder())
			if desired.Err == nil {
				filed = decideFiles(s, r.blankOrder(), "")
			}
			// A hold counts from when a file declares it, but a release only once it is applied.
			applied := filed.order
			applied.holds = applied.holdsOnly().holds
			d := decide(s, applied)
			d.findings = filed.findings
			for i := range d.findings {
				d.findings[i].Severity = Warning
			}
			for _, pending := range filed.steps {
				if pending.Hold != nil {
					d.report(problem(CodeNotice, "the files declare %s %s, which has not been applied", pending.Hold.ID, pending.Hold.State))
				}
			}
			if s.seen.Phase == schema.Unknown {
				d.report(problem(CodeUnreachable, "it is %s", describe(s.seen)))
			} else if s.seen.Phase == schema.Missing && !s.inFiles() && len(s.holds)+len(s.intents) == 0 {
				d.report(s.notFound())
			}
			d.steps, d.order.explicit = nil, true
			return d
		})
		if req.Held {
			p.decisions, p.notices = slices.DeleteFunc(p.decisions, func(d *decision) bool { return !d.held() }), nil
		}
		if req.Check {
			return v.verifyGuard(ctx, p.report(result))
		}
		return v.verifyGuard(ctx, p.report(forecast))
	})
	if !looked.Load() && desired.Err == nil && report.Err() == nil {
		// A check in the wrong folder must not pass for a clean bill of health.
		code := map[bool]Code{true: CodeNotFound, false: CodeNotice}[req.Check]
		report = Failed(problem(code, "no target was looked at, since neither files nor the state name one: pass -f or --target"))
	}
	return conclude(Failed(desired.Err), report)
}

const asked = "asked for"

func (r *Reconciler) explicitOrder() order {
	o := r.blankOrder()
	o.explicit, o.why = true, asked
	return o
}

// command plans and makes the changes that a command asks of the sandboxes that it names.
// It needs sound files or none: broken ones might have forbidden it.
func (r *Reconciler) command(ctx context.Context, desired schema.Desired, scope Scope, planner func(*subject) *decision) (*Report, error) {
	if desired.Err != nil {
		return fail(desired.Err)
	}
	return conclude(r.eachChosen(ctx, desired, scope, func(v *survey, chosen []*subject) *Report {
		return v.verifyGuard(ctx, r.execute(ctx, v.plan(ctx, chosen, planner)))
	}))
}

// eachChosen is eachSite for a scope that must choose something, and must find it.
func (r *Reconciler) eachChosen(ctx context.Context, desired schema.Desired, scope Scope, do func(*survey, []*subject) *Report) *Report {
	switch chooses := scope.Labels != nil || scope.Match != nil; {
	case len(scope.Names) == 0 && !chooses:
		return Failed(problem(CodeInvalid, "name a sandbox"))
	case len(scope.Names) > 0 && (chooses || len(scope.Targets) > 0):
		return Failed(problem(CodeInvalid, "name the sandboxes or select them, not both"))
	case scope.Match != nil && scope.Match.Image == "" && len(scope.Match.Labels) == 0:
		return Failed(problem(CodeInvalid, "a match needs an image or a label"))
	}
	var found atomic.Bool
	report := r.eachSite(ctx, desired, scope, func(v *survey) *Report {
		chosen := v.chosen()
		found.CompareAndSwap(false, len(chosen) > 0)
		return do(v, chosen)
	})
	if !found.Load() && report.Err() == nil {
		return Failed(problem(CodeNotFound, "no sandbox matches, so nothing was done"))
	}
	return report
}

func (v *survey) chosen() []*subject {
	return slices.DeleteFunc(slices.Clone(v.subjects), func(s *subject) bool { return !s.selected })
}

// refuse is the decision to do nothing to a sandbox, and to say why.
func refuse(s *subject, o order, why error) *decision {
	d := &decision{subject: *s, order: o, before: s, refused: true}
	d.report(why)
	return d
}

func (d *decision) firstTrouble() error {
	return &d.findings[slices.IndexFunc(d.findings, func(p Problem) bool { return p.Severity != Warning })]
}

func (s *subject) notFound() error { return problem(CodeNotFound, "%s does not exist", s.address) }

func (s *subject) against(verb string, declared schema.Mode, advice string) error {
	if s.declared.Schedule != nil {
		return problem(CodeAgainstFiles, "not %s: its schedule (%s) has it %s now%s", verb, s.declared.At, declared, advice)
	}
	return problem(CodeAgainstFiles, "not %s: %s declares it %s%s", verb, s.declared.ModeAt, declared, advice)
}
