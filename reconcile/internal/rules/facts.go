// Package rules decides what is to be done to one sandbox. [Facts] and a [Request] go in,
// and a [Plan] of plain steps comes out. It does no I/O and reads no clock.
//
// [Decide] has the rules. A plan calls it on what a survey found. A transition calls it
// again, through [Recheck], on what it finds under the sandbox's lock.
package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/notes"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Facts is all that is known of one sandbox.
type Facts struct {
	Address  schema.Address
	Endpoint string
	Backend  Traits

	// Declared is what the files say, in the sandbox's own entry and its groups together.
	// Its key is empty unless the sandbox has an entry of its own.
	Declared schema.Sandbox
	Groups   []string
	// JoinedWith is the [LabelDigest] by which it was found in a group that may delete it.
	JoinedWith string
	// Conflict is set when the files cannot agree on the sandbox.
	Conflict error
	// Creatable is set when the back end can make the sandbox from its entry.
	Creatable bool
	// Selected tells whether the operation asked for the sandbox, or only enforces its holds.
	// Named is set if it asked by name, and not by way of a group or a selector.
	Selected, Named bool
	// FirstID is the native ID that had the name when the operation first looked, if that is known.
	FirstID string
	// FormerName is set if the sandbox was found by a name that it no longer has.
	FormerName string
	// OutOfBounds is set for a neighbour that does not exist as far as the caller may know.
	OutOfBounds bool

	Seen drivers.Sandbox
	// Holds bind the sandbox. Stored and Marked are their copies in the state and in the
	// marker, and MarkerErr is why the marker could not be read or written.
	Holds, Stored, Marked []schema.Record
	MarkerErr             error
	Intents               []schema.Event
	// Notes has its leases. A hold does not wait to read them.
	Notes notes.Board
	// LastAction is the last transition that this state saw through.
	LastAction schema.Action

	// Links is filled in only where it could matter: see [Plan.NeedsLinks].
	Links Links
	// Namesakes are other sandboxes that now have a name under which this one is held.
	Namesakes []*Facts
	// Gone are copies of its Active holds that were tied to a sandbox which no longer exists.
	Gone []schema.Record

	// WasContained is set by a watcher that has seen the sandbox stopped under its hold.
	WasContained bool
	// SeenTooEarly is set while Seen is older than the commit of a hold. A start may have
	// begun between the two.
	SeenTooEarly bool
	// Overtaken is set once a hold has come in during this run's own start.
	Overtaken bool
}

// Traits are what the rules need to know of a back end.
type Traits struct {
	Creates, Freezes, MarkersOutlive, Notes bool
	// Diff is [drivers.Configurer.Diff], or nil if the back end stores no settings.
	Diff func(drivers.Sandbox, schema.Sandbox) drivers.Difference
}

// Name is the sandbox's key in the files, or else its address. One that is out of bounds has none.
func (f *Facts) Name() string {
	if f.OutOfBounds {
		return nameless
	}
	return cmp.Or(f.Declared.Key, f.Address.String())
}

// InFiles reports whether an entry or a group declares the sandbox.
func (f *Facts) InFiles() bool { return f.Declared.Key != "" || len(f.Groups) > 0 }

// Held reports whether a hold is Active.
func (f *Facts) Held() bool {
	_, held := ledger.First(f.Holds, schema.Active)
	return held
}

// Knows reports whether the sandbox has a hold with this ID, in any state.
func (f *Facts) Knows(id string) bool {
	return slices.ContainsFunc(f.Holds, func(r schema.Record) bool { return r.ID == id })
}

// IsOpen reports whether a hold is Active or Released, and so forbids a start.
func IsOpen(r schema.Record) bool { return r.State != schema.Closed }

// Intends reports whether an action of this kind has begun and has not been seen to end.
func (f *Facts) Intends(action schema.Action) bool {
	return slices.ContainsFunc(f.Intents, func(e schema.Event) bool { return e.Action == action })
}

// StopConfirmed is the one place that decides whether sandhold may say "stopped" (promise 4).
func (f *Facts) StopConfirmed() bool {
	return f.Seen.Stopped() && !f.Intends(schema.ActionResume) && !f.SeenTooEarly
}

// Contained reports whether a hold has done all that it can: the sandbox is stopped, or it
// is frozen and must stay so.
func (f *Facts) Contained() bool {
	return f.StopConfirmed() || f.Seen.Frozen() && (f.wantsFreeze() || f.unstoppable() != "")
}

// wantsFreeze reports whether the back end can freeze, and every hold in force asks for that.
func (f *Facts) wantsFreeze() bool {
	inForce := schema.Active
	if f.Overtaken && !f.Held() {
		inForce = schema.Released
	}
	_, exists := ledger.First(f.Holds, inForce)
	wantsStop := func(r schema.Record) bool { return r.State == inForce && !r.Freeze }
	return f.Backend.Freezes && exists && !slices.ContainsFunc(f.Holds, wantsStop)
}

// unstoppable says why a stop must not be tried (promise 7). It is empty if a stop is safe.
func (f *Facts) unstoppable() string {
	switch {
	case f.Seen.Transient != "":
		return "a stop would destroy it: " + f.Seen.Transient
	case f.Seen.Owner != "" && (!f.Seen.OwnerYields || !f.Held()):
		return "it belongs to " + f.Seen.Owner
	}
	return f.ruins()
}

// exempt reports whether the sandbox is only in groups, and their modes pass over it.
func (f *Facts) exempt() bool { return f.Seen.Exempt != "" && f.Declared.Key == "" }

// mode is the declared mode, or the one that the schedule gives.
func (f *Facts) mode(now time.Time) schema.Mode {
	if f.exempt() {
		return ""
	} else if f.Declared.Schedule != nil {
		return f.Declared.Schedule.Mode(now)
	}
	return f.Declared.Mode
}

// keptDown reports whether the files forbid a start. A schedule does not forbid a wake, nor the
// start of a sandbox that has a lease or an idleAfter.
func (f *Facts) keptDown(r Request) bool {
	_, leased := f.lease(r.Now)
	scheduleYields := f.Declared.Schedule != nil && (r.Waking || leased || f.Declared.IdleAfter > 0)
	return f.mode(r.Now) == schema.ModeSuspended && !scheduleYields
}

// Settings is the declaration as it may be acted on. Nothing in it deletes a sandbox that
// has ever been held (promise 7).
func (f *Facts) Settings() schema.Sandbox {
	settings := f.Declared
	if f.exempt() {
		settings.ShutdownTime, settings.ShutdownPolicy = time.Time{}, ""
		settings.MaxAge, settings.DeleteAfterSuspended = 0, 0
	}
	if len(f.Holds)+len(settings.Holds) == 0 {
		return settings
	}
	settings.DeleteAfterSuspended = 0
	if settings.ShutdownPolicy == schema.Delete {
		settings.ShutdownPolicy = schema.Retain
	}
	return settings
}

// drift is how the settings on the back end differ from the declared ones.
func (f *Facts) drift() drivers.Difference {
	phase := f.Seen.Phase
	if f.Backend.Diff == nil || !f.InFiles() || phase == schema.Unknown || phase == schema.Missing || phase == schema.Deleting {
		return drivers.Difference{}
	}
	return f.Backend.Diff(f.Seen, f.Settings())
}

// hasCopy reports whether copies has the hold, as far along and tied to the same native ID.
func hasCopy(copies []schema.Record, r schema.Record) bool {
	return slices.ContainsFunc(copies, func(c schema.Record) bool {
		return sameHold(c, r) && c.State >= r.State && (r.NativeID == "" || c.NativeID == r.NativeID)
	})
}

func sameHold(a, b schema.Record) bool { return a.Name == b.Name && a.ID == b.ID }

// Unstored returns the holds that the state lacks.
func (f *Facts) Unstored() []schema.Record {
	return slices.DeleteFunc(slices.Clone(f.Holds), func(r schema.Record) bool { return r.Fault != "" || hasCopy(f.Stored, r) })
}

// Unmarked returns the holds that the marker lacks and can be given.
func (f *Facts) Unmarked() []schema.Record {
	missing := f.Seen.Phase == schema.Missing
	if missing && !f.Backend.MarkersOutlive {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Holds), func(r schema.Record) bool {
		if r.State == schema.Closed && f.Backend.MarkersOutlive {
			// A closed hold need not follow its name from one sandbox to the next, nor
			// come back to an engine that has neither the hold nor the sandbox.
			if missing && !slices.ContainsFunc(f.Marked, func(c schema.Record) bool { return sameHold(c, r) }) {
				return true
			}
			r.NativeID = ""
		}
		return r.Fault != "" || hasCopy(f.Marked, r)
	})
}

// See takes a new observation. The holds go with the name if another sandbox has it now.
func (f *Facts) See(sb drivers.Sandbox) {
	f.Seen, f.SeenTooEarly = sb, false
	f.Holds = slices.Clone(f.Holds)
	for i, r := range f.Holds {
		f.Holds[i] = ledger.Tie(r, sb)
	}
}

// Problems attributes err to the sandbox.
func (f *Facts) Problems(err error) []report.Problem {
	if err == nil {
		return nil
	}
	problems := report.Failed(err).Problems
	for i := range problems {
		problems[i].Name, problems[i].Address = f.Name(), f.Address
	}
	return problems
}

// Describe returns the phase, with its detail if there is one.
func Describe(sb drivers.Sandbox) string {
	if sb.Detail == "" {
		return sb.Phase.String()
	}
	return sb.Phase.String() + " (" + sb.Detail + ")"
}

// Stamp spells a time for a message.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
