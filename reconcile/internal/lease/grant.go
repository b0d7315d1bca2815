package lease

import (
	"context"
	"slices"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
)

// Grant is a lease that has been seen to keep its sandbox running. Nothing changes a Grant:
// a renewal makes another.
type Grant struct {
	taker Taker
	party party
	// endpoint and watched say where the events of its sandboxes come from.
	endpoint *survey.Endpoint
	watched  []string
	// report is the answer to any renewal before coveredUntil. Until then, the stored leases are long enough.
	report       *report.Report
	coveredUntil time.Time
}

// newGrant returns the grant for a lease that has just been taken. It returns nil if the lease
// cannot be renewed from memory.
func newGrant(t Taker, found *survey.Survey, p party) *Grant {
	if f := p.asked(); !f.Named || p.length == 0 || !healthy(f.Seen) || f.Links.Err != nil || t.Files.Broken {
		return nil
	}
	return Grant{taker: t, party: p, endpoint: found.Endpoint, watched: found.Watched}.asOfNow()
}

// asOfNow returns the grant with its answer, or nil if the rules now refuse the lease.
func (g Grant) asOfNow() *Grant {
	g.report = g.taker.standing(g.party.members)
	if g.report.Err() != nil {
		return nil
	}
	var limits []time.Time
	for _, s := range g.report.Sandboxes {
		if s.Lease == nil {
			return nil
		}
		limits = append(limits, s.Lease.Until.Add(-g.party.length))
		if !s.ShutdownTime.IsZero() {
			limits = append(limits, s.ShutdownTime)
		}
	}
	g.coveredUntil = slices.MinFunc(limits, time.Time.Compare)
	return &g
}

// renewed extends the leases without looking at the sandboxes, and returns the new grant. That is
// safe only if the old leases last until the new ones are stored, because then no stop can have
// found a sandbox without a lease. Otherwise it returns nil.
func (g Grant) renewed(ctx context.Context, reason string) *Grant {
	old, now := g.party, g.taker.Request().Now
	if old.halfSpent(now) || g.asOfNow() == nil {
		return nil
	}
	g.taker.Terms.Reason, g.party = reason, old.clone()
	for f, end := range ends([]party{g.party}, g.taker.Terms, now) {
		if extend(ctx, g.endpoint.Backend, f, g.taker.Terms, end, now) != nil {
			return nil
		}
	}
	now = g.taker.Request().Now
	if slices.ContainsFunc(old.members, func(f *rules.Facts) bool { return f.Notes.Until(now).IsZero() }) {
		return nil
	}
	return g.asOfNow()
}
