package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// viewpoint is when a report is made, which decides what it may say of held sandboxes.
type viewpoint uint8

const (
	forecast viewpoint = iota // before anything is done
	result                    // after: a hold that is not seen to work is a problem
)

// report renders a part. It lists the sandboxes that have an open hold or, for a command,
// those that it was for.
func (p *part) report(at viewpoint) *Report {
	report := &Report{Unchanged: p.unchanged, Problems: slices.Clone(p.notices)}
	if p.unreachable != nil {
		report.Problems = append(report.Problems, *problem(CodeUnreachable, "target %s cannot be observed: %v", p.target(), p.unreachable))
	}
	for _, d := range p.decisions {
		for _, s := range d.steps {
			if !s.precaution {
				report.Changes = append(report.Changes, s.Change)
			}
		}
		report.Changes = append(report.Changes, d.settled...)
		for _, finding := range d.findings {
			if finding.Code != CodeUnreachable || p.unreachable == nil { // That is said once, for the target.
				report.Problems = append(report.Problems, finding)
			}
		}
		if d.order.explicit || d.held() || slices.ContainsFunc(d.holds, open) && (d.inFiles() || d.seen.Phase != schema.Missing) {
			report.Sandboxes = append(report.Sandboxes, d.status())
		}
		switch {
		case at == result && !d.refused:
			report.Problems = append(report.Problems, d.problems(d.verdict())...)
		case at == forecast && d.held() && !d.seen.Stopped() && d.unstoppable() != "":
			report.Problems = append(report.Problems, d.problems(problem(CodeNotice, "its hold cannot stop it, since %s", d.unstoppable()))...)
		}
	}
	return report
}

func (d *decision) troubled() bool {
	return slices.ContainsFunc(d.findings, func(p Problem) bool { return p.Severity != Warning })
}

// verdict says what of a hold was not seen to be in force.
func (d *decision) verdict() error {
	hold, held := ledger.First(d.holds, schema.Active)
	if !held {
		return nil
	}
	var errs []error
	unconfirmed := func(format string, args ...any) {
		errs = append(errs, problem(CodeStopNotConfirmed, "stop not confirmed: "+format, args...).about(hold.ID))
	}
	frozen := d.seen.Phase == schema.Paused
	switch {
	case d.stopConfirmed(), frozen && d.wantsFreeze():
	case d.seen.Stopped():
		unconfirmed("it is %s, but an earlier resume may still land; run apply or hold again", d.seen.Phase)
	case frozen && d.unstoppable() != "":
		unconfirmed("it is frozen instead, since %s", d.unstoppable())
	case d.unstoppable() != "":
		unconfirmed("it is %s, and was not stopped since %s", d.seen.Phase, d.unstoppable())
	case d.stopErr != nil && d.seen.Phase == schema.Unknown:
		unconfirmed("%v; the hold stays in force, so run this again", d.stopErr)
	case d.stopErr != nil:
		unconfirmed("%v; it is %s; the hold stays in force, so run this again", d.stopErr, describe(d.seen))
	default:
		unconfirmed("it is %s", describe(d.seen))
	}
	if !d.markerConfirmed() {
		cause := cmp.Or(d.markerErr, errors.New("it has not been written"))
		errs = append(errs, problem(CodeMarkerNotConfirmed, "marker not confirmed, so other machines may not see the hold: %v", cause).about(hold.ID))
	}
	return errors.Join(errs...)
}

func (s *subject) markerConfirmed() bool { return s.markerErr == nil && len(s.unmarked()) == 0 }

func (d *decision) status() Status {
	now := d.order.now
	status := Status{
		Name: d.name(), Address: d.address, Key: d.declared.Key, Groups: d.groups, Endpoint: d.endpoint, NativeID: d.seen.NativeID,
		Mode: d.mode(now), Wanted: d.wanted, ShutdownTime: d.declared.ShutdownTime,
		Phase: d.seen.Phase, Detail: d.seen.Detail, Conditions: append([]schema.Condition{}, d.seen.Conditions...),
		Images: d.seen.Images, Storage: d.seen.Storage,
		Held: d.held(), StopConfirmed: d.stopConfirmed(), Frozen: d.seen.Phase == schema.Paused,
		MarkerConfirmed: d.markerConfirmed(), Holds: []Hold{},
	}
	if d.declared.Schedule != nil {
		status.NextChange = d.declared.Schedule.Next(now).UTC()
	}
	for _, intent := range d.intents {
		status.Intents = append(status.Intents, Intent{intent.Action, intent.Time, intent.Actor})
	}
	// A hold that binds under two names shows once, in the state that still binds most.
	holds := slices.Clone(d.holds)
	slices.SortStableFunc(holds, func(a, b schema.Record) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.State, b.State)) })
	for _, r := range slices.CompactFunc(holds, func(a, b schema.Record) bool { return a.ID == b.ID }) {
		hold := Hold{Hold: r.Hold}
		hold.Reason = cmp.Or(r.Fault, r.Reason)
		if declared, ok := d.declaration(r.ID); ok {
			hold.DeclaredAt = declared.At.String()
		}
		status.Holds = append(status.Holds, hold)
	}
	slices.SortStableFunc(status.Holds, func(a, b Hold) int { return cmp.Compare(a.State, b.State) })
	return status
}

// declaration returns the hold as the files state it.
func (s *subject) declaration(id string) (schema.DeclaredHold, bool) {
	for _, h := range furthest(s.declared.Holds) {
		if h.ID == id {
			return h, true
		}
	}
	return schema.DeclaredHold{}, false
}

// verifyGuard sets each sandbox's enforcement. It asks the back end only if one is held.
func (b *backend) verifyGuard(ctx context.Context, report *Report) *Report {
	for i := range report.Sandboxes {
		report.Sandboxes[i].Enforcement = Detected
	}
	guarder, ok := drivers.As[drivers.Guarder](b.driver)
	protectable := func(s Status) bool {
		return s.Held && s.MarkerConfirmed && (b.MarkersOutlive || s.Phase != schema.Missing)
	}
	if !ok || !slices.ContainsFunc(report.Sandboxes, protectable) {
		return report
	}
	var guard drivers.GuardStatus
	err := b.call(ctx, func(ctx context.Context) (err error) {
		guard, err = guarder.VerifyGuard(ctx)
		return err
	})
	for i, s := range report.Sandboxes {
		if err == nil && guard.Verified && protectable(s) && (!s.Frozen || guard.RefusesThaw) {
			report.Sandboxes[i].Enforcement = Prevented
		}
	}
	return report
}
