package render

import (
	"slices"
	"time"

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Leases prints how long each sandbox of a lease will run, and what the lease started.
func (p Printer) Leases(report *reconcile.Report) {
	p.verdicts(report, func(s reconcile.Status, done []reconcile.Change) string {
		if s.Phase != schema.Running || s.Held {
			return p.stands(s, done)
		}
		running, lease, suspension := "Running", "with no lease", ""
		if slices.ContainsFunc(done, func(c reconcile.Change) bool { return c.Action == schema.ActionResume }) {
			running = "now Running"
		}
		if s.Lease != nil {
			lease = p.leasedBy(s.Lease)
		}
		if !s.SuspendTime.IsZero() {
			suspension = "and will be suspended " + p.suspension(s)
		}
		return join(", ", running, lease, suspension)
	})
	p.consequences(report)
}

func (p Printer) leasedBy(lease *schema.Lease) string {
	return join(" by ", "leased", lease.Holder) + " until " + p.instant(lease.Until)
}

// describeLease is empty for no lease.
func (p Printer) describeLease(lease *schema.Lease) string {
	if lease == nil {
		return ""
	}
	return join(" ", p.leasedBy(lease), quote(lease.Reason))
}

// suspension says when a sandbox that has a SuspendTime is suspended. It follows the words on its lease.
func (p Printer) suspension(s reconcile.Status) string {
	switch {
	case !s.SuspendTime.After(p.Now):
		return "by the next apply or watch"
	case s.Lease != nil && p.instant(s.SuspendTime) == p.instant(s.Lease.Until):
		return "when the lease ends"
	}
	return "at " + p.instant(s.SuspendTime)
}

// leaseNotes are those for the table.
func (p Printer) leaseNotes(s reconcile.Status) (notes []string) {
	if s.Lease != nil {
		notes = append(notes, p.leasedBy(s.Lease))
	}
	if !s.SuspendTime.IsZero() {
		notes = append(notes, "to be suspended "+p.suspension(s))
	}
	return notes
}

// idleAfter is empty for a sandbox that has none.
func idleAfter(s reconcile.Status) string {
	if s.IdleAfterSeconds == 0 {
		return ""
	}
	return duration.Format(time.Duration(s.IdleAfterSeconds * float64(time.Second)).Round(time.Millisecond))
}
