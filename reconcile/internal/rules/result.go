package rules

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Result is what became of a plan.
type Result struct {
	// Facts is the sandbox as it was last seen.
	Facts Facts
	Steps []Step
	// Others are changes that the steps made necessary on other sandboxes.
	Others   []report.Change
	Problems []report.Problem
	// StopErr is why a hold's stop failed.
	StopErr error
}

// Untouched is the result of a plan before any of its steps is taken.
func (p *Plan) Untouched() Result {
	return Result{Facts: p.Facts, Steps: slices.Clone(p.Steps), Problems: slices.Clone(p.Problems)}
}

// Forecast reports what the plan would do.
func (p *Plan) Forecast() *report.Report {
	result := p.Untouched()
	if f := &p.Facts; f.Held() && !f.Seen.Stopped() && f.unstoppable() != "" {
		notice := report.Problemf(report.CodeNotice, "its hold cannot stop it, since %s", f.unstoppable())
		result.Problems = append(result.Problems, f.Problems(notice)...)
	}
	return p.render(result)
}

// Report says what was done. A hold that was not seen to work is a problem.
func (p *Plan) Report(result Result) *report.Report {
	if !p.Refused {
		result.Problems = slices.Concat(result.Problems, result.Facts.Problems(result.verdict()))
	}
	return p.render(result)
}

// render turns a result into a report. It includes the sandbox's status only if the sandbox has an
// open hold, or a command asked for it.
func (p *Plan) render(result Result) *report.Report {
	f := &result.Facts
	rendered := &report.Report{Problems: result.Problems}
	for _, step := range result.Steps {
		rendered.Changes = append(rendered.Changes, step.Change)
	}
	rendered.Changes = slices.Concat(rendered.Changes, p.Settled, result.Others)
	released := slices.ContainsFunc(f.Holds, IsOpen) && (f.InFiles() || f.Seen.Phase != schema.Missing)
	if p.Request.Explicit || f.Held() || released {
		rendered.Sandboxes = []report.Status{p.Status(f)}
	}
	return rendered
}

// verdict returns an error if a hold's stop or its marker was not confirmed (promise 4).
func (r *Result) verdict() error {
	f := &r.Facts
	hold, held := ledger.First(f.Holds, schema.Active)
	if !held && f.Overtaken && !f.Contained() {
		return errors.New("a hold was placed while it was starting, and it could not be stopped again: it is " + Describe(f.Seen))
	} else if !held {
		return nil
	}
	var stop, marker error
	unconfirmed := func(format string, args ...any) {
		stop = report.Problemf(report.CodeStopNotConfirmed, "stop not confirmed: "+format, args...).About(hold.ID)
	}
	frozen := f.Seen.Frozen()
	switch {
	case f.StopConfirmed(), frozen && f.wantsFreeze():
	case f.Seen.Stopped():
		unconfirmed("it is %s, but an earlier resume may still start it; run apply or hold again", words.Phase(f.Seen.Phase))
	case frozen && f.unstoppable() != "":
		unconfirmed("it is frozen instead, since %s", f.unstoppable())
	case f.unstoppable() != "":
		unconfirmed("it is %s, and was not stopped since %s", words.Phase(f.Seen.Phase), f.unstoppable())
	case r.StopErr != nil && f.Seen.Phase == schema.Unknown:
		unconfirmed("%v; the hold is saved, so run the same command again", r.StopErr)
	case r.StopErr != nil:
		unconfirmed("%v; it is %s; the hold is saved, so run the same command again", r.StopErr, Describe(f.Seen))
	default:
		unconfirmed("it is %s", Describe(f.Seen))
	}
	if !f.markerConfirmed() {
		cause := cmp.Or(f.MarkerErr, errors.New("the marker has not been written"))
		marker = report.Problemf(report.CodeMarkerNotConfirmed, "marker not confirmed, so other machines may not see the hold: %v", cause).About(hold.ID)
	}
	return errors.Join(stop, marker)
}

func (f *Facts) markerConfirmed() bool { return f.MarkerErr == nil && len(f.Unmarked()) == 0 }

// Status returns the sandbox's status: what the plan wants, and what the facts f show.
func (p *Plan) Status(f *Facts) report.Status {
	status := report.Status{
		Name: f.Name(), Address: f.Address, Key: f.Declared.Key, Groups: f.Groups, Endpoint: f.Endpoint, NativeID: f.Seen.NativeID,
		Mode: f.mode(p.Request.Now), Wanted: p.Wanted, ShutdownTime: f.shutdownTime(), DeleteTime: f.deleteTime(),
		Phase: f.Seen.Phase, Detail: f.Seen.Detail, Conditions: append([]schema.Condition{}, f.Seen.Conditions...),
		Images: f.Seen.Images, Storage: f.Seen.Storage,
		Held: f.Held(), StopConfirmed: f.StopConfirmed(), Frozen: f.Seen.Frozen(),
		MarkerConfirmed: f.markerConfirmed(), Holds: []report.Hold{},
	}
	status.NextChange, status.Gone = f.nextChange(p.Request.Now), f.gone()
	status.SuspendTime = f.suspendTime(p.Request.Now)
	if lease, leased := f.lease(p.Request.Now); leased {
		status.Lease = &lease
	}
	if !f.exempt() {
		status.IdleAfterSeconds = f.Declared.IdleAfter.Seconds()
	}
	for _, intent := range f.Intents {
		status.Intents = append(status.Intents, report.Intent{Action: intent.Action, Since: intent.Time, Actor: intent.Actor})
	}
	// A hold that binds under two names is listed once, in the earlier of its two stages.
	holds := slices.Clone(f.Holds)
	slices.SortStableFunc(holds, func(a, b schema.Record) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.State, b.State)) })
	for _, r := range slices.CompactFunc(holds, func(a, b schema.Record) bool { return a.ID == b.ID }) {
		hold := report.Hold{Hold: r.Hold}
		hold.Reason = cmp.Or(r.Fault, r.Reason)
		if declared, ok := f.declaration(r.ID); ok {
			hold.DeclaredAt = declared.At.String()
		}
		status.Holds = append(status.Holds, hold)
	}
	slices.SortStableFunc(status.Holds, func(a, b report.Hold) int { return cmp.Compare(a.State, b.State) })
	return status
}

// nextChange is when the schedule next starts or stops the sandbox. It is zero if a hold, a
// lease, idleAfter or the sandbox's expiry would keep the schedule from doing so.
func (f *Facts) nextChange(now time.Time) time.Time {
	if f.Declared.Schedule == nil || f.exempt() || f.Held() {
		return time.Time{}
	}
	next := f.Declared.Schedule.Next(now).UTC()
	if f.Declared.Schedule.Mode(next) == "" { // The schedule has resume: false, so its next window starts nothing.
		return time.Time{}
	}
	if f.Declared.Schedule.Mode(next) == schema.ModeSuspended && f.suspendTime(now).After(next) {
		return time.Time{}
	}
	if f.expired(next) || f.mode(now) == schema.ModeSuspended && StartVeto(f.Holds) != nil {
		return time.Time{}
	}
	return next
}

// gone lists each sandbox that was held under this one's name and no longer exists.
func (f *Facts) gone() (all []report.Gone) {
	for _, r := range f.Gone {
		i := slices.IndexFunc(all, func(g report.Gone) bool { return g.NativeID == r.NativeID })
		if i < 0 {
			all = append(all, report.Gone{HoldID: r.ID, NativeID: r.NativeID, Image: r.Image})
		} else {
			all[i].Image = cmp.Or(all[i].Image, r.Image)
		}
	}
	return all
}
