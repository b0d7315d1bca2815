package watch

import (
	"context"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// unwatched warns of each engine on which the state has an Active hold that no watcher enforces.
// Whoever placed that hold on this machine may well be counting on this watch.
func (s *supervisor) unwatched(ctx context.Context, watched []*survey.Endpoint) *report.Report {
	covered := map[string]bool{}
	for _, e := range watched {
		covered[e.Backend.Info.Endpoint] = true
	}
	holds, _ := journal.Read(ctx, s.config.Surveyor.Store, (*state.Tx).OpenHolds) // A pass reports the error.
	var warnings report.Report
	for _, hold := range holds {
		if hold.State == schema.Active && !covered[hold.Endpoint] {
			covered[hold.Endpoint] = true
			warnings.Problems = append(warnings.Problems, *report.Problemf(report.CodeNotice,
				"target %s at %s has an Active hold that this watch does not enforce; to enforce it, name the target in the files or with --target",
				hold.Target, hold.Endpoint))
		}
	}
	return &warnings
}
