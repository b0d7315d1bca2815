package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// subject is all that is known of one sandbox. It is the planner's whole input.
type subject struct {
	address  schema.Address
	endpoint string
	traits

	// declared is what the files say, own entry and matching groups together. Its key is
	// empty unless it has an entry of its own.
	declared schema.Sandbox
	groups   []string
	// conflict is set when the files cannot agree on it.
	conflict error
	// selected tells whether the operation asked for it, or only enforces its holds.
	selected bool

	seen drivers.Sandbox
	// drift is how the back end's settings differ from the declared ones.
	drift drivers.Difference

	// holds bind it, from the state and the marker. stored and marked are the copies in
	// each of those, and markerErr is why the marker could not be read or written.
	holds, stored, marked []schema.Record
	markerErr             error

	intents []schema.Event
	// last is the last transition that this state saw through.
	last schema.Action
	// wasDown is set by a watcher that has seen it stopped under its hold.
	wasDown bool
	// unchecked is set when a run ended between committing a hold and looking for a start under way.
	unchecked bool
}

// traits are what the planner needs to know of a back end.
type traits struct{ creates, freezes, markersOutlive bool }

func (s *subject) name() string { return cmp.Or(s.declared.Key, s.address.String()) }

func (s *subject) inFiles() bool { return s.declared.Key != "" || len(s.groups) > 0 }

func (s *subject) held() bool {
	_, held := ledger.First(s.holds, schema.Active)
	return held
}

// open reports whether a hold is Active or Released, and so forbids a start.
func open(r schema.Record) bool { return r.State != schema.Closed }

// wantsFreeze reports whether every Active hold asks for a pause, and can have one.
func (s *subject) wantsFreeze() bool {
	return s.freezes && s.held() &&
		!slices.ContainsFunc(s.holds, func(r schema.Record) bool { return r.State == schema.Active && !r.Freeze })
}

func (s *subject) intends(action schema.Action) bool {
	return slices.ContainsFunc(s.intents, func(e schema.Event) bool { return e.Action == action })
}

// stopConfirmed is the one place that decides whether sandhold may say "stopped".
func (s *subject) stopConfirmed() bool {
	return s.seen.Stopped() && !s.intends(schema.ActionResume) && !s.unchecked
}

// unstoppable says why a stop must not be tried, or is empty.
func (s *subject) unstoppable() string {
	switch {
	case s.seen.Transient != "":
		return "a stop would destroy it: " + s.seen.Transient
	case s.seen.Owner != "":
		return "it belongs to " + s.seen.Owner
	}
	return ""
}

func (s *subject) freezeEffect() string {
	return cmp.Or(s.unstoppable(), "keeps memory and files") + "; frozen, not stopped"
}

// mode is the declared mode, or the one that the schedule gives.
func (s *subject) mode(now time.Time) schema.Mode {
	if s.declared.Schedule != nil {
		return s.declared.Schedule.Mode(now)
	}
	return s.declared.Mode
}

// settings is the declaration as it may be written to the back end: nothing there is to
// delete a sandbox that has ever been held.
func (s *subject) settings() schema.Sandbox {
	want := s.declared
	if want.ShutdownPolicy == schema.Delete && len(s.holds)+len(want.Holds) > 0 {
		want.ShutdownPolicy = schema.Retain
	}
	return want
}

// hasCopy reports whether copies has the hold, as far along and tied to the same native ID.
func hasCopy(copies []schema.Record, r schema.Record) bool {
	return slices.ContainsFunc(copies, func(c schema.Record) bool {
		return sameHold(c, r) && c.State >= r.State && (r.NativeID == "" || c.NativeID == r.NativeID)
	})
}

func sameHold(a, b schema.Record) bool { return a.Name == b.Name && a.ID == b.ID }

// unstored returns the holds that the state lacks.
func (s *subject) unstored() []schema.Record {
	return slices.DeleteFunc(slices.Clone(s.holds), func(r schema.Record) bool { return r.Fault != "" || hasCopy(s.stored, r) })
}

// unmarked returns the holds that the marker lacks and can be given.
func (s *subject) unmarked() []schema.Record {
	missing := s.seen.Phase == schema.Missing
	if missing && !s.markersOutlive {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.holds), func(r schema.Record) bool {
		if r.State == schema.Closed && s.markersOutlive {
			// A closed hold need not follow its name from one sandbox to the next, nor
			// come back to an engine that has neither it nor the sandbox.
			if missing && !slices.ContainsFunc(s.marked, func(c schema.Record) bool { return sameHold(c, r) }) {
				return true
			}
			r.NativeID = ""
		}
		return r.Fault != "" || hasCopy(s.marked, r)
	})
}

// see takes a new observation. The holds go with the name if another sandbox has it now.
func (s *subject) see(sb drivers.Sandbox) {
	s.seen = sb
	for i := range s.holds {
		s.holds[i].NativeID = sb.NativeID
	}
}

// problems attributes err to the sandbox.
func (s *subject) problems(err error) []Problem {
	all := problemsOf(err)
	for i := range all {
		all[i].Name, all[i].Address = s.name(), s.address
	}
	return all
}

// describe is the phase, with its detail if there is one.
func describe(sb drivers.Sandbox) string {
	if sb.Detail == "" {
		return sb.Phase.String()
	}
	return sb.Phase.String() + " (" + sb.Detail + ")"
}
