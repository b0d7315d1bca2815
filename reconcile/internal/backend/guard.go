package backend

import (
	"context"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// CheckGuard sets each sandbox's enforcement. It asks the back end only if one is held.
func (b *Backend) CheckGuard(ctx context.Context, sandboxes []report.Status) {
	protectable := func(s report.Status) bool {
		return s.Held && s.MarkerConfirmed && (b.Info.MarkersOutlive || s.Phase != schema.Missing)
	}
	var guard drivers.GuardStatus
	var err error
	if guarder, ok := drivers.As[drivers.Guarder](b.Driver); ok && slices.ContainsFunc(sandboxes, protectable) {
		guard, err = Ask(ctx, b, guarder.VerifyGuard)
	}
	for i, s := range sandboxes {
		sandboxes[i].Enforcement = report.Detected
		if err == nil && guard.Verified && protectable(s) && (!s.Frozen || guard.RefusesThaw) {
			sandboxes[i].Enforcement = report.Prevented
		}
	}
}
