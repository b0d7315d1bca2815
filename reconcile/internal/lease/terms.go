package lease

import (
	"cmp"
	"time"

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// fallbackLength is a lease's length when no idleAfter is known: for a wake of a sandbox that has
// none, or while broken files may hide it.
const fallbackLength = 15 * time.Minute

// Terms are what is asked of a lease. Package reconcile explains the fields.
type Terms struct {
	For            *time.Duration
	Until          time.Time
	Holder, Reason string
	Wake           bool
}

// Check refuses a lease that is too short or too long.
func (t Terms) Check(now time.Time) error {
	length := t.Until.Sub(now).Round(time.Second) // A moment has passed since the caller chose that end.
	switch {
	case t.For != nil && !t.Until.IsZero():
		return report.Problemf(report.CodeInvalid, "give a lease its length or its end, not both")
	case t.For != nil:
		length = *t.For
	case t.Until.IsZero():
		return nil
	case !t.Until.After(now):
		return report.Problemf(report.CodeInvalid, "a lease cannot end at %s, which has passed", rules.Stamp(t.Until))
	}
	if length < schema.MinLease || length > schema.MaxLease {
		return report.Problemf(report.CodeInvalid, "a lease must last between %s and %s, and this one would last %s",
			duration.Format(schema.MinLease), duration.Format(schema.MaxLease), duration.Format(length))
	}
	return nil
}

// length is how long the sandbox's lease lasts from each request. It is zero for a fixed end.
func (t Terms) length(f *rules.Facts) (time.Duration, error) {
	switch {
	case t.For != nil:
		return *t.For, nil
	case !t.Until.IsZero():
		return 0, nil
	case f.Declared.IdleAfter > 0 || t.Wake:
		return cmp.Or(f.Declared.IdleAfter, fallbackLength), nil
	}
	return 0, report.Problemf(report.CodeInvalid, "not leased: it has no idleAfter, so say how long the lease lasts, as in --for 1h")
}

// end returns when the lease should end, given the end that is stored now. A renewal gets a tenth
// more than it asks for, so the renewals that follow soon after have nothing to write.
func (t Terms) end(stored, now time.Time, length time.Duration) time.Time {
	asked := cmp.Or(t.Until.UTC(), now.Add(length))
	switch {
	case !stored.Before(asked):
		return stored
	case stored.IsZero():
		return asked
	}
	return asked.Add(length / 10)
}
