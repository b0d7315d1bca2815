package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// holdActions is the action that brings a hold to each stage.
var holdActions = [...]schema.Action{
	schema.Active: schema.ActionHold, schema.Released: schema.ActionRelease, schema.Closed: schema.ActionClose,
}

// planHolds brings the recorded holds to the stages that the request names, and adds to the marker
// any holds that it lacks. Nothing else ends a hold (promise 2). It reports whether the request
// asked for a spent ID.
func (p *Plan) planHolds() (spentID bool) {
	f := &p.Facts
	f.Holds = slices.Clone(f.Holds)
	p.separate()
	for _, declared := range p.Request.Holds {
		switch other := p.wouldDragAlong(declared); {
		case other != nil:
			p.note(report.Problemf(report.CodeUnsafe, "hold %s stays as it is: it was placed under the name that %s has now, and would change there too; "+
				"do the same to %[2]s first, or to both at once", declared.ID, other.Name()).About(declared.ID))
		case f.Knows(declared.ID):
			spentID = p.advance(declared) || spentID
		default:
			p.create(declared)
		}
	}
	active, _ := ledger.First(f.Holds, schema.Active)
	for _, declared := range p.Request.Holds {
		if active.ID != "" && declared.State != schema.Active && !p.Found.Knows(declared.ID) {
			p.note(report.Problemf(report.CodeNotice, "%s declares %s %s, but no such hold was placed and %s is still Active: is it a typo?",
				declared.At, declared.ID, declared.State, active.ID).About(declared.ID))
		}
	}
	for _, r := range f.Holds {
		if r.Fault != "" {
			p.notef(report.CodeNotice, "counts as held: %s", r.Fault)
		}
	}
	// A step that records a hold writes the whole marker anyway.
	if lacking := f.Unmarked(); len(lacking) > 0 && len(p.Steps) == 0 && f.MarkerErr == nil {
		p.add(Mark, schema.ActionUpdate, fmt.Sprintf("record on the engine that hold %s is %s", lacking[0].ID, lacking[0].State)).Enforces = f.Held()
	}
	return spentID
}

// separate is for a renamed sandbox whose old name another sandbox has taken, so that the two share
// a hold. It gives this sandbox a copy of that hold under its new name. The sandbox then stays held
// when the namesake is released.
func (p *Plan) separate() {
	f := &p.Facts
	for _, r := range p.Found.Holds {
		own := r
		own.Name = f.Seen.Name
		if IsOpen(r) && r.Fault == "" && f.namesake(r) != nil && !slices.ContainsFunc(f.Holds, func(c schema.Record) bool { return sameHold(c, own) }) {
			f.Holds = append(f.Holds, own)
		}
	}
}

// namesake returns the other sandbox that has the name under which the hold was placed.
func (f *Facts) namesake(r schema.Record) *Facts {
	i := slices.IndexFunc(f.Namesakes, func(other *Facts) bool { return other.Seen.Name == r.Name || other.Seen.Alias == r.Name })
	if i < 0 {
		return nil
	}
	return f.Namesakes[i]
}

// wouldDragAlong returns a namesake that shares the declared hold, and whose hold would be released
// or closed too although nobody asked for that. It returns nil if there is none.
func (p *Plan) wouldDragAlong(declared schema.DeclaredHold) *Facts {
	for _, r := range p.Facts.Holds {
		other := p.Facts.namesake(r)
		if other == nil || r.ID != declared.ID || r.State >= declared.State {
			continue
		}
		filed, _ := other.declaration(r.ID)
		if !other.Selected || !p.Request.Explicit && filed.State < declared.State {
			return other
		}
	}
	return nil
}

// create records a hold whose ID is new to this sandbox.
func (p *Plan) create(declared schema.DeclaredHold) {
	f, hold := &p.Facts, declared.Hold
	if hold.State == schema.Active {
		hold.Actor, hold.CreatedAt = cmp.Or(hold.Actor, p.Request.Actor), p.Request.Now
		hold.PhaseBefore = f.Seen.Phase
	} else {
		hold.State = schema.Active
		hold = p.moved(hold, declared.Hold)
	}
	f.Holds = append(f.Holds, ledger.Tie(schema.Record{Name: f.Seen.Name, Hold: hold}, f.Seen))
	p.record(holdActions[hold.State], hold)
}

// advance moves a known hold forward to its declared stage, under each name by which it binds the
// sandbox. A hold never moves back. If an ended hold is declared Active, advance reports a spent
// ID.
func (p *Plan) advance(declared schema.DeclaredHold) (spentID bool) {
	from, moved := schema.Closed, schema.Hold{}
	for i := range p.Facts.Holds {
		r := &p.Facts.Holds[i]
		if r.ID != declared.ID {
			continue
		}
		from = min(from, r.State)
		if r.State < declared.State {
			r.Hold = p.moved(r.Hold, declared.Hold)
			moved = r.Hold
		}
	}
	switch {
	case declared.State == schema.Active && from != schema.Active:
		where := "it was asked for again"
		if declared.At.File != "" {
			where = declared.At.String() + " declares it Active"
		}
		p.note(report.Problemf(report.CodeSpentHold, "hold %s is %s, yet %s; a hold cannot become Active again, so use a new ID",
			declared.ID, from, where).About(declared.ID))
		return true
	case declared.State <= from:
	case from == schema.Active:
		p.record(schema.ActionRelease, moved)
	default:
		p.record(schema.ActionClose, moved)
	}
	return false
}

// moved returns the hold at its new stage, with who moved it there, when and why.
func (p *Plan) moved(hold, to schema.Hold) schema.Hold {
	actor := p.Request.Actor
	if hold.State == schema.Active {
		hold.ReleasedBy, hold.ReleasedAt, hold.ReleaseReason = actor, p.Request.Now, to.ReleaseReason
	}
	if to.State == schema.Closed {
		hold.ClosedBy, hold.ClosedAt = actor, p.Request.Now
	}
	hold.State = to.State
	return hold
}

// reasonFor returns why the hold was brought to a stage. If that stage has no reason of its own, it
// returns the reason for placing the hold.
func reasonFor(hold schema.Hold, state schema.HoldState) string {
	if state == schema.Released {
		return cmp.Or(hold.ReleaseReason, hold.Reason)
	}
	return hold.Reason
}

func (p *Plan) record(action schema.Action, hold schema.Hold) {
	step := p.add(Record, action, reasonFor(hold, hold.State))
	step.Hold, step.Enforces = &hold, action == schema.ActionHold
	switch hold.State {
	case schema.Active:
	case schema.Released:
		step.Effect = "starts nothing"
	case schema.Closed:
		step.Effect = "lets the sandbox's mode apply again"
	}
}

// furthest keeps one declaration of each hold. If a group and an entry both declare a hold, the later stage wins.
func furthest(holds []schema.DeclaredHold) []schema.DeclaredHold {
	holds = slices.Clone(holds)
	slices.SortStableFunc(holds, func(a, b schema.DeclaredHold) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.State, a.State))
	})
	return slices.CompactFunc(holds, func(a, b schema.DeclaredHold) bool { return a.ID == b.ID })
}

func onlyActive(holds []schema.DeclaredHold) []schema.DeclaredHold {
	return slices.DeleteFunc(slices.Clone(holds), func(h schema.DeclaredHold) bool { return h.State != schema.Active })
}

// declaration returns the hold as the files state it.
func (f *Facts) declaration(id string) (schema.DeclaredHold, bool) {
	for _, h := range furthest(f.Declared.Holds) {
		if h.ID == id {
			return h, true
		}
	}
	return schema.DeclaredHold{}, false
}
