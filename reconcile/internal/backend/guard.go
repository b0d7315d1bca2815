package backend

import (
	"context"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// GuardCheck remembers the last verification of a guard. Verifying can write to the engine, for
// example by creating a container as a probe, so a watcher must not verify at every pass.
type GuardCheck struct {
	status  drivers.GuardStatus
	expires time.Time
}

// How long a successful verification is remembered, and how long a failed one is.
const (
	guardLife  = time.Hour
	guardRetry = time.Minute
)

// Forget makes the next Label verify the guard again.
func (c *GuardCheck) Forget() { *c = GuardCheck{} }

// Label sets each sandbox's Enforcement. It verifies the guard only if one of the sandboxes is held.
func (c *GuardCheck) Label(ctx context.Context, b *Backend, sandboxes []report.Status) {
	protectable := func(s report.Status) bool {
		return s.Held && s.MarkerConfirmed && (b.Info.MarkersOutlive || s.Phase != schema.Missing)
	}
	guarder, guards := drivers.As[drivers.Guarder](b.Driver)
	if guards && !time.Now().Before(c.expires) && slices.ContainsFunc(sandboxes, protectable) {
		status, err := Ask(ctx, b, guarder.VerifyGuard)
		*c = GuardCheck{status, time.Now().Add(guardLife)}
		if err != nil || !status.Verified {
			*c = GuardCheck{expires: time.Now().Add(guardRetry)}
		}
	}
	for i, s := range sandboxes {
		sandboxes[i].Enforcement = report.Detected
		if c.status.Verified && protectable(s) && (!s.Frozen || c.status.RefusesThaw) {
			sandboxes[i].Enforcement = report.Prevented
		}
	}
}
