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
	"github.com/sandhold/sandhold/internal/base/words"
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
	// JoinedWith is the sandbox's [LabelDigest] at the time when it matched a group that may delete it.
	JoinedWith string
	// Conflict is set when the files contradict each other about the sandbox, or leave in doubt
	// what applies to it.
	Conflict error
	// Creatable is set when the engine can make the sandbox from its entry.
	Creatable bool
	// Selected is set if the operation asked for the sandbox. Otherwise the operation only enforces
	// the sandbox's holds. Named is set if it asked by name, and not through a group or a selector.
	Selected, Named bool
	// FirstID is the native ID that had the name when the operation first looked, if that is known.
	FirstID string
	// FormerName is set if the sandbox was found by a name that it no longer has.
	FormerName string
	// OutOfBounds is set for a sandbox outside the caller's bounds. The caller must not learn anything about it.
	OutOfBounds bool

	Seen drivers.Sandbox
	// Holds are the holds that apply to the sandbox. Stored has their copies in the state, and
	// Marked has those in the marker. MarkerErr is why the marker could not be read or written.
	Holds, Stored, Marked []schema.Record
	MarkerErr             error
	Intents               []schema.Event
	// Notes has the sandbox's leases. It may be empty during a hold, which does not wait to read them.
	Notes notes.Board
	// LastAction is the last transition of the sandbox that this state records as completed.
	LastAction schema.Action

	// Links is filled in only where it could matter: see [Plan.NeedsLinks].
	Links Links
	// Namesakes are other sandboxes that now have a name under which this one is held.
	Namesakes []*Facts
	// Gone has the copies of the sandbox's Active holds whose native ID belongs to a sandbox that
	// no longer exists.
	Gone []schema.Record

	// WasContained is set by a watcher that has seen the sandbox stopped under its hold.
	WasContained bool
	// SeenTooEarly is set while Seen is older than the commit of a hold. A start may have
	// begun between the two.
	SeenTooEarly bool
	// Overtaken is set once a hold has come in during this run's own start.
	Overtaken bool
}

// Traits are what the rules need to know of an engine.
type Traits struct {
	Creates, Freezes, MarkersOutlive, Notes bool
	// Diff is [drivers.Configurer.Diff], or nil if the engine stores no settings.
	Diff func(drivers.Sandbox, schema.Sandbox) drivers.Difference
}

// Name returns the sandbox's key in the files, or else its address. For a sandbox that is out of
// bounds, it returns a placeholder.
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

// Knows reports whether the sandbox has a hold with this ID, in any stage.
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

// wantsFreeze reports whether the engine can freeze, and every hold in force asks for that.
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

// exempt reports whether the sandbox has no entry of its own, and is of a kind that the modes of groups skip.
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

// Settings returns what is declared for the sandbox, without the parts that must not be acted on.
// In particular, the result never deletes a sandbox that has been held (promise 7).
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

// drift is how the settings on the engine differ from the declared ones.
func (f *Facts) drift() drivers.Difference {
	phase := f.Seen.Phase
	if f.Backend.Diff == nil || !f.InFiles() || phase == schema.Unknown || phase == schema.Missing || phase == schema.Deleting {
		return drivers.Difference{}
	}
	return f.Backend.Diff(f.Seen, f.Settings())
}

// hasCopy reports whether copies has the hold r, at the same stage or a later one, and with the same native ID.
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

// Unmarked returns the holds that the marker lacks, and that should be written to it.
func (f *Facts) Unmarked() []schema.Record {
	missing := f.Seen.Phase == schema.Missing
	if missing && !f.Backend.MarkersOutlive {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Holds), func(r schema.Record) bool {
		if r.State == schema.Closed && f.Backend.MarkersOutlive {
			// A Closed hold is not written again when another sandbox takes its name. Nor is it
			// written to an engine that has neither the hold nor the sandbox.
			if missing && !slices.ContainsFunc(f.Marked, func(c schema.Record) bool { return sameHold(c, r) }) {
				return true
			}
			r.NativeID = ""
		}
		return r.Fault != "" || hasCopy(f.Marked, r)
	})
}

// See records a new observation of the sandbox. If another sandbox has the name now, the holds pass to that one.
func (f *Facts) See(sb drivers.Sandbox) {
	f.Seen, f.SeenTooEarly = sb, false
	f.Holds = slices.Clone(f.Holds)
	for i, r := range f.Holds {
		f.Holds[i] = ledger.Tie(r, sb)
	}
}

// Problems turns err into problems that name the sandbox.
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
		return words.Phase(sb.Phase)
	}
	return words.Phase(sb.Phase) + " (" + sb.Detail + ")"
}

// Stamp spells a time for a message.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
