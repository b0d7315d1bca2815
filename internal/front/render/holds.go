package render

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Holds prints a line for each hold that is Active or Released, oldest first.
func (p Printer) Holds(sandboxes []reconcile.Status) {
	type line struct {
		hold    reconcile.Hold
		sandbox reconcile.Status
	}
	var lines []line
	for _, s := range sandboxes {
		for _, hold := range s.Holds {
			if hold.State != schema.Closed {
				lines = append(lines, line{hold, s})
			}
		}
	}
	if len(lines) == 0 {
		p.Linef("No holds are Active or Released.")
		return
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.hold.CreatedAt.Compare(b.hold.CreatedAt) })
	var rows [][]string
	for _, l := range lines {
		age := "-"
		if !l.hold.CreatedAt.IsZero() {
			age = duration.ShortHumanDuration(max(0, p.Now.Sub(l.hold.CreatedAt)))
		}
		rows = append(rows, []string{
			p.plain(cmp.Or(l.hold.ID, "-")), p.plain(l.sandbox.Name), l.hold.State.String(),
			p.paint(phaseHue(l.sandbox), stopOf(l.hold, l.sandbox)), age, p.plain(cmp.Or(l.hold.Actor, "-")), p.plain(l.hold.Reason),
		})
	}
	p.titled([]string{"ID", "SANDBOX", "STAGE", "STOP", "AGE", "BY", "REASON"}, rows)
}

// stopOf says what was seen of a hold's stop. A Released hold no longer asks for one.
func stopOf(hold reconcile.Hold, s reconcile.Status) string {
	switch {
	case hold.State == schema.Released:
		return "-"
	case s.StopConfirmed:
		return "confirmed"
	case s.Frozen:
		return "frozen"
	}
	return "not confirmed"
}
