package reconcile

import (
	"cmp"
	"slices"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// holdActions is the action that brings a hold to each state.
var holdActions = [...]schema.Action{
	schema.Active: schema.ActionHold, schema.Released: schema.ActionRelease, schema.Closed: schema.ActionClose,
}

// planHolds joins the ordered holds with the recorded ones, and mends the marker.
func (d *decision) planHolds() {
	d.holds = slices.Clone(d.holds)
	var unknown []schema.DeclaredHold
	for _, declared := range d.order.holds {
		if d.knows(declared.ID) {
			d.advance(declared)
		} else if d.create(declared) && declared.State != schema.Active {
			unknown = append(unknown, declared)
		}
	}
	if active, ok := ledger.First(d.holds, schema.Active); ok && active.ID != "" {
		for _, declared := range unknown {
			d.report(problem(CodeNotice, "%s declares %s %s, but no such hold was placed and %s is still Active: is it a typo?",
				declared.At, declared.ID, declared.State, active.ID).about(declared.ID))
		}
	}
	for _, r := range d.holds {
		if r.Fault != "" {
			d.report(problem(CodeNotice, "counts as held: %s", r.Fault))
		}
	}
	// A step that records a hold writes the whole marker anyway.
	if lacking := d.unmarked(); len(lacking) > 0 && len(d.steps) == 0 && d.markerErr == nil {
		d.add(mark, schema.ActionUpdate, "write "+lacking[0].ID+" to the marker, which lacks it").Enforces = d.held()
	}
}

func (s *subject) knows(id string) bool {
	return slices.ContainsFunc(s.holds, func(r schema.Record) bool { return r.ID == id })
}

// create records a hold whose ID is new to this sandbox.
func (d *decision) create(declared schema.DeclaredHold) bool {
	// Holds that this run closes make room, so count what will still be open after it.
	staying := slices.DeleteFunc(slices.Clone(d.holds), func(r schema.Record) bool {
		return !open(r) || slices.ContainsFunc(d.order.holds, func(h schema.DeclaredHold) bool { return h.ID == r.ID && h.State == schema.Closed })
	})
	if declared.State != schema.Closed && len(staying) >= schema.MaxOpenHolds {
		d.report(problem(CodeTooManyHolds, "hold %s was not placed: %d holds are open, which is the limit; close one first",
			declared.ID, len(staying)).about(declared.ID))
		return false
	}
	hold := declared.Hold
	if hold.State == schema.Active {
		hold.Actor, hold.CreatedAt = cmp.Or(hold.Actor, d.order.actor), d.order.now
	} else {
		hold.ReleasedBy, hold.ReleasedAt = d.order.actor, d.order.now
	}
	d.holds = append(d.holds, schema.Record{Name: d.seen.Name, NativeID: d.seen.NativeID, Hold: hold})
	d.recordHold(holdActions[hold.State], hold)
	return true
}

// advance moves a known hold forward to its declared state. It may bind the sandbox under
// more than one name, and moves under each.
func (d *decision) advance(declared schema.DeclaredHold) {
	from, moved := schema.Closed, schema.Hold{}
	for i := range d.holds {
		r := &d.holds[i]
		if r.ID != declared.ID {
			continue
		}
		from = min(from, r.State)
		if r.State < declared.State {
			if r.State == schema.Active {
				r.ReleasedBy, r.ReleasedAt = d.order.actor, d.order.now
			}
			r.State = declared.State
			moved = r.Hold
		}
	}
	switch {
	case declared.State == schema.Active && from != schema.Active:
		d.undecided = true
		where := "it was asked for again"
		if declared.At.File != "" {
			where = declared.At.String() + " declares it Active"
		}
		d.report(problem(CodeSpentHold, "hold %s is %s, yet %s; an ID is used once, so use a new ID", declared.ID, from, where).about(declared.ID))
	case declared.State <= from:
	case from == schema.Active:
		d.recordHold(schema.ActionRelease, moved)
	default:
		d.recordHold(schema.ActionClose, moved)
	}
}

func (d *decision) recordHold(action schema.Action, hold schema.Hold) {
	s := d.add(record, action, hold.Reason)
	s.Hold, s.Enforces = &hold, action == schema.ActionHold
	switch hold.State {
	case schema.Active:
	case schema.Released:
		s.Effect = "starts nothing"
	case schema.Closed:
		s.Effect = "closed: its mode applies again"
	}
}
