package evidence

import (
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Stop is a step that may destroy evidence, with what is known of its sandbox.
type Stop struct {
	Driver  drivers.Driver
	Facts   *rules.Facts
	Request rules.Request
	Step    rules.Step
}

// atStake returns what a hold's stop or freeze of a running sandbox would save and lose. The
// witness is nil for any other step, and if the locker or the driver never saves anything.
func (l *Locker) atStake(s Stop) (drivers.Witness, report.Evidence) {
	f := s.Facts
	witness, _ := drivers.As[drivers.Witness](s.Driver)
	runs := !f.Seen.Stopped() && f.Seen.Phase != schema.Unknown
	if l == nil || l.dir == "" || witness == nil || !runs || !s.Step.Enforces || !f.Held() {
		return nil, report.Evidence{}
	}
	stakes := witness.Stakes()
	evidence := report.Evidence{Name: f.Name(), Address: f.Address, Lost: stakes.Loses}
	switch {
	case s.Step.Verb == rules.Freeze:
		evidence.Lost = ""
	case s.Request.NoEvidence:
		evidence.Lost = stakes.Saves + ", and also " + stakes.Loses
	}
	return witness, evidence
}

// Foresee says what the plans' holds would save, and what they could not.
func (l *Locker) Foresee(driver drivers.Driver, plans []*rules.Plan) *report.Report {
	var all report.Report
	for _, p := range plans {
		step, _ := rules.Find(p.Steps, rules.Stop, rules.Freeze)
		witness, evidence := l.atStake(Stop{driver, &p.Facts, p.Request, step})
		if witness == nil {
			continue
		}
		evidence.Planned = true
		if !keeps(l.folder(newestHold(&p.Facts)), &evidence) && !p.Request.NoEvidence {
			evidence.Saved = []string{witness.Stakes().Saves}
		}
		all.Evidence = append(all.Evidence, evidence)
	}
	return &all
}

// newestHold returns the newest Active hold, which a capture is filed under. So a second hold gets
// a capture of its own, for example when it kills a sandbox that the first hold froze.
func newestHold(f *rules.Facts) key {
	var newest *schema.Record
	for i, r := range f.Holds {
		if r.State == schema.Active && (newest == nil || r.CreatedAt.After(newest.CreatedAt)) {
			newest = &f.Holds[i]
		}
	}
	return key{f.Endpoint, newest.Name, newest.ID}
}
