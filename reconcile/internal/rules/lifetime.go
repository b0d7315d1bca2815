package rules

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// A lifetime is maxAge or deleteAfterSuspended. Both count from a time that the engine reports, so
// they need no state. If the engine reports no such time, they do nothing.

// shutdownTime is when the sandbox expires, or zero if it does not.
func (f *Facts) shutdownTime() time.Time { return f.Settings().ShutdownTimeOf(f.Seen.Created) }

func (f *Facts) expired(now time.Time) bool {
	return !f.shutdownTime().IsZero() && !now.Before(f.shutdownTime())
}

// aged reports whether it is maxAge that sets the shutdown time.
func (f *Facts) aged() bool { return !f.shutdownTime().Equal(f.Settings().ShutdownTime) }

// expiry is the reason for what is done to a sandbox that has expired.
func (f *Facts) expiry() string {
	reason := "expired at " + Stamp(f.shutdownTime())
	if f.aged() {
		reason += " (maxAge " + duration.Format(f.Declared.MaxAge) + ")"
	}
	return reason
}

// lingers reports whether deleteAfterSuspended is counting for the sandbox.
func (f *Facts) lingers() bool {
	down := f.Seen.Phase == schema.Suspended || f.Seen.Phase == schema.Expired
	return down && f.Settings().DeleteAfterSuspended > 0 && !f.Intends(schema.ActionResume)
}

// deleteTime is when deleteAfterSuspended removes the sandbox if it stays stopped, or zero.
func (f *Facts) deleteTime() time.Time {
	if !f.lingers() || f.Seen.StoppedAt.IsZero() {
		return time.Time{}
	}
	return f.Seen.StoppedAt.Add(f.Declared.DeleteAfterSuspended).UTC()
}

// abandoned reports whether deleteAfterSuspended removes the sandbox now. It spares one that
// is about to be started.
func (f *Facts) abandoned(r Request) bool {
	if !r.Settings || r.Explicit || f.deleteTime().IsZero() || r.Now.Before(f.deleteTime()) {
		return false
	}
	wantedRunning := f.wish(r).mode == schema.ModeRunning && f.Seen.Phase == schema.Suspended || f.drift().Revives
	return !wantedRunning || f.expired(r.Now)
}

func (f *Facts) abandonment() string {
	return "stopped since " + Stamp(f.Seen.StoppedAt) + " (deleteAfterSuspended " + duration.Format(f.Declared.DeleteAfterSuspended) + ")"
}

// NeedsTimes reports whether the plan depends on a time that a listing may leave out.
func (p *Plan) NeedsTimes() bool {
	return p.Request.Settings && (p.Facts.lingers() || p.needsStartTime())
}

// noteWarnings passes on the engine's warnings, and warns of each lifetime that cannot be applied.
func (p *Plan) noteWarnings() {
	f := &p.Facts
	// The driver warns of any expiry that deletes. If that expiry is our own maxAge, the report
	// already lists it as due, so the warning is dropped.
	deletionIsDue := f.aged() && f.Settings().ShutdownPolicy == schema.Delete
	for _, warning := range f.Seen.Warnings {
		if !deletionIsDue || !strings.Contains(warning, Stamp(f.shutdownTime())) {
			p.notef(report.CodeNotice, "%s", warning)
		}
	}
	if !p.Request.Settings {
		return
	}
	if f.Declared.MaxAge > 0 && f.Seen.Created.IsZero() && !slices.Contains([]schema.Phase{schema.Missing, schema.Unknown, schema.Deleting}, f.Seen.Phase) {
		p.notef(report.CodeNotice, "maxAge does not apply, since its engine does not say when it was created")
	}
	if f.lingers() && f.Seen.StoppedAt.IsZero() && !f.Seen.Partial && p.Request.Mode != schema.ModeRunning {
		p.notef(report.CodeNotice, "deleteAfterSuspended does not apply, since its engine does not say when it stopped")
	}
}

// Due returns what will be done to the sandbox later, if nothing changes.
func (p *Plan) Due() []report.Due { return slices.Concat(p.leaseDue(), p.lifetimesDue()) }

func (p *Plan) lifetimesDue() []report.Due {
	f := &p.Facts
	if !p.Request.Settings || f.Declared.MaxAge+f.Declared.DeleteAfterSuspended == 0 {
		return nil
	} else if _, deletes := Find(p.Steps, Expire); deletes {
		return nil
	}
	var due []report.Due
	add := func(at time.Time, action schema.Action, field string, span time.Duration) {
		if at.After(p.Request.Now) {
			due = append(due, report.Due{Name: f.Name(), Address: f.Address, Action: action, Time: at, Reason: field + " " + duration.Format(span)})
		}
	}
	switch {
	case !f.aged():
	case f.Settings().ShutdownPolicy == schema.Delete:
		add(f.shutdownTime(), schema.ActionDelete, "maxAge", f.Declared.MaxAge)
	default:
		add(f.shutdownTime(), schema.ActionSuspend, "maxAge", f.Declared.MaxAge)
	}
	if !p.Starts() {
		add(f.deleteTime(), schema.ActionDelete, "deleteAfterSuspended", f.Declared.DeleteAfterSuspended)
	}
	return due
}

// LabelDigest returns a digest of the labels that groups match on.
func LabelDigest(sb drivers.Sandbox) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", sb.Labels, sb.ClaimLabels, sb.PodLabels)))
}

// relabelled reports whether the sandbox may have left its group since it was found there.
// Someone may have pinned it while a plan to delete it was waiting for approval.
func (f *Facts) relabelled() bool {
	seen := f.Seen.Phase != schema.Missing && f.Seen.Phase != schema.Unknown && f.Seen.Phase != schema.Deleting
	return f.JoinedWith != "" && seen && f.JoinedWith != LabelDigest(f.Seen)
}
