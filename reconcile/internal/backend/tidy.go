package backend

import (
	"context"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/report"
)

// Tidy lets the driver remove the records that have piled up, for at most limit. No promise depends
// on tidying. So a failure is only a notice, and a timeout does not make the engine count as
// unresponsive.
func (b *Backend) Tidy(ctx context.Context, target string, limit time.Duration) *report.Report {
	tidier, ok := drivers.As[drivers.Tidier](b.Driver)
	if !ok || b.timeoutsInARow.Load() > 0 {
		return &report.Report{}
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := tidier.Tidy(bounded)
	switch {
	case err == nil || ctx.Err() != nil:
		return &report.Report{}
	case bounded.Err() != nil:
		return report.Failed(report.Problemf(report.CodeNotice, "target %s is only partly tidied after %s; apply or watch will go on with it", target, limit))
	default:
		return report.Failed(report.Problemf(report.CodeNotice, "target %s could not be tidied: %v", target, err))
	}
}
