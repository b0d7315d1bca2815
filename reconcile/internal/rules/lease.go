package rules

import (
	"cmp"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// wish is the mode that a sandbox should have, taking its lease and its idleAfter into account.
// Holds and expiry override it.
type wish struct {
	mode schema.Mode
	why  string
	// onLease is set if a lease that is taken or ended could change the mode.
	onLease bool
}

// wish is the lower half of the table in docs/leases.md. The first match wins.
func (f *Facts) wish(r Request) wish {
	fixed := r.Mode == schema.ModeRunning || r.Mode == schema.ModeSuspended && !r.Scheduled
	lease, leased := f.lease(r.Now)
	switch {
	case fixed || !r.Settings:
		return wish{mode: r.Mode, why: r.Why}
	case leased:
		return wish{mode: schema.ModeRunning, why: DescribeLease(lease), onLease: true}
	case f.idle(r.Now):
		return wish{mode: schema.ModeSuspended, why: "idle: no lease, and idleAfter " + duration.Format(f.Declared.IdleAfter) + " has passed", onLease: true}
	case f.Declared.IdleAfter > 0:
		return wish{onLease: true}
	}
	return wish{mode: r.Mode, why: r.Why, onLease: true}
}

// lease returns the live lease. A sandbox that is gone, or that its engine has let expire, has none.
func (f *Facts) lease(now time.Time) (schema.Lease, bool) {
	if f.Seen.Phase == schema.Missing || f.Seen.Phase == schema.Deleting || f.Seen.Phase == schema.Expired {
		return schema.Lease{}, false
	}
	live, found := f.Notes.Lease(now)
	return live.Lease, found
}

// DescribeLease reads like "leased by ana until 2027-01-31T18:00:00Z: a late demo".
func DescribeLease(lease schema.Lease) string {
	said := "leased"
	if lease.Holder != "" {
		said += " by " + lease.Holder
	}
	if !lease.Until.IsZero() {
		said += " until " + Stamp(lease.Until)
	}
	return strings.TrimSuffix(said+": "+lease.Reason, ": ")
}

// idleTime returns the sandbox's start time plus its idleAfter. It returns zero if idleAfter does
// not apply, as for a sandbox that is still starting or is frozen.
func (f *Facts) idleTime() time.Time {
	up := f.Seen.Phase == schema.Running && f.Seen.Health != drivers.HealthPending
	if !up || f.Declared.IdleAfter == 0 || f.Seen.StartedAt.IsZero() {
		return time.Time{}
	}
	return f.Seen.StartedAt.Add(f.Declared.IdleAfter).UTC()
}

// idle reports whether idleAfter would stop the sandbox if it had no lease. It is also true while
// an idle stop that an earlier run began is unfinished.
func (f *Facts) idle(now time.Time) bool {
	halfStopped := f.Declared.IdleAfter > 0 && f.Seen.Phase == schema.Stopping && f.Intends(schema.ActionSuspend)
	return halfStopped || !f.idleTime().IsZero() && !now.Before(f.idleTime())
}

// needsStartTime reports whether the plan depends on when the sandbox started. It does not if the
// sandbox has a lease that is at least as long as idleAfter. That saves inspecting every sandbox of
// a fleet.
func (p *Plan) needsStartTime() bool {
	f := &p.Facts
	lease, leased := f.Notes.Lease(p.Request.Now)
	covered := leased && lease.Until.Sub(lease.TakenAt) >= f.Declared.IdleAfter
	return f.Declared.IdleAfter > 0 && f.Seen.Phase == schema.Running && !covered && f.wish(p.Request).onLease
}

// suspendTime returns when the sandbox will be stopped because its lease ends or it becomes idle,
// assuming that no lease is taken or renewed. It returns zero if that will not happen, or if the
// sandbox expires first.
func (f *Facts) suspendTime(now time.Time) time.Time {
	lease, _ := f.lease(now)
	at, schedule := lease.Until, f.Declared.Schedule
	if f.idleTime().After(at) {
		at = f.idleTime()
	}
	if at.IsZero() || f.Held() || f.exempt() || f.Declared.Mode != "" || f.Declared.IdleAfter == 0 && schedule == nil {
		return time.Time{}
	}
	if at.Before(now) {
		at = now
	}
	// Inside a schedule's window, the sandbox runs until the window ends. The exception is a
	// schedule with resume: false, where idleAfter still applies.
	if schedule != nil && (schedule.Mode(at) == schema.ModeRunning || schedule.Mode(at) == "" && f.Declared.IdleAfter == 0) {
		at = schedule.Next(at).UTC()
	}
	if f.expired(at) {
		return time.Time{}
	}
	return at
}

// leaseDue returns the suspend that the end of a lease or idleAfter will ask for, if any.
func (p *Plan) leaseDue() []report.Due {
	f, now := &p.Facts, p.Request.Now
	at := f.suspendTime(now)
	if !p.Request.Settings || !at.After(now) {
		return nil
	}
	due := report.Due{Name: f.Name(), Address: f.Address, Action: schema.ActionSuspend, Time: at, Reason: "its schedule's window ends"}
	lease, leased := f.lease(now)
	if leased {
		due.Lease = &lease
	}
	switch {
	case at.Equal(lease.Until):
		due.Reason = "its lease ends"
	case at.Equal(f.idleTime()):
		due.Reason = "idleAfter " + duration.Format(f.Declared.IdleAfter)
	}
	return []report.Due{due}
}

// Lapses reports whether the plan stops the sandbox because its lease has ended or it is idle. Such
// stops recur in normal use, so they are no sign that something keeps starting the sandbox.
func (p *Plan) Lapses() bool {
	stop, _ := Find(p.Steps, Stop)
	return stop.OnLease && p.Facts.livesByLeases()
}

func (f *Facts) livesByLeases() bool { return f.Declared.IdleAfter > 0 || f.Notes.HadLease() }

// calledOffByLease says how a new lease, or the end of one, has made an approved step unnecessary.
// It returns "" otherwise. Such a step has not failed, because a plan cannot foresee who will use a
// sandbox.
func (p *Plan) calledOffByLease(step Step) string {
	f := &p.Facts
	w := f.wish(p.Request)
	switch {
	case !w.onLease || f.Held() || f.expired(p.Request.Now):
	case step.Verb != Start && w.mode == schema.ModeRunning:
		return "it is now " + w.why
	case step.Verb == Stop && w.mode == "" && f.Declared.IdleAfter > 0:
		return "it is no longer idle"
	case step.Verb == Start && w.mode != schema.ModeRunning && (step.OnLease || f.livesByLeases()):
		return "its lease has ended"
	}
	return ""
}

// noteLeaseWarnings warns of each lease that cannot be read, and of an idleAfter that cannot be applied.
func (p *Plan) noteLeaseWarnings() {
	f := &p.Facts
	for _, fault := range f.Notes.Faults(p.Request.Now) {
		p.notef(report.CodeNotice, "a stored lease cannot be read, and counts as none (%s); sandhold lease --end removes it", fault)
	}
	untimed := f.Seen.Phase == schema.Running && f.Seen.StartedAt.IsZero() && !f.Seen.Partial
	if p.Request.Settings && f.Declared.IdleAfter > 0 && untimed && f.drift().Summary == "" {
		p.notef(report.CodeNotice, "idleAfter does not apply, since its engine does not say when it started")
	}
}

// ForLease starts the sandbox for a lease, or refuses the lease. It closes no hold.
func ForLease(f *Facts, r Request, files Files) *Plan {
	r.Mode, r.Settings, r.Waking = schema.ModeRunning, !files.Broken, true
	if f.exempt() && !f.Named {
		return f.passOver(r)
	} else if refused := f.refuseStart(r, "leased", true); refused != nil {
		return refused
	}
	staysUp := f.Seen.Phase == schema.Running && !f.Intends(schema.ActionSuspend)
	switch {
	case f.Seen.Phase == schema.Missing && !f.Creatable:
		return Leave(f, r, f.notFound())
	case f.Seen.Phase == schema.Expired:
		return Leave(f, r, report.Problemf(report.CodeAgainstFiles, "not leased: it has expired on its engine"))
	case !f.Backend.Notes && f.Seen.Phase != schema.Unknown:
		return Leave(f, r, report.Problemf(report.CodeInvalid, "not leased: its engine cannot store a lease"))
	case files.Broken && !staysUp: // A typo must not cut off those who are using a sandbox.
		return Leave(f, r, report.Problemf(report.CodeInvalidFiles, "not woken: the files have errors, and might forbid it"))
	}
	p := Decide(f, r)
	if trouble := Trouble(p.Problems); trouble != nil {
		return Leave(f, r, trouble)
	}
	if lease, _ := f.lease(r.Now); f.expired(cmp.Or(lease.Until, r.Now)) {
		p.notef(report.CodeNotice, "it expires at %s, before the lease ends; no lease extends that", Stamp(f.shutdownTime()))
	}
	return p
}

// ForLeaseEnd refuses to end the lease of a sandbox that cannot be seen. It has no steps.
func ForLeaseEnd(f *Facts, r Request) *Plan {
	switch f.Seen.Phase {
	case schema.Missing:
		return Leave(f, r, f.notFound())
	case schema.Unknown:
		return Leave(f, r, report.Problemf(report.CodeUnreachable, "its lease cannot be ended while it is %s", Describe(f.Seen)))
	default:
		return Leave(f, r, nil)
	}
}
