package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// How long a run may spend on tidying. Only an engine that has not been tidied for years needs that long.
const (
	applyTidying   = 30 * time.Second
	commandTidying = 5 * time.Second
)

// runAndTidy tidies the engine once all of the batch is done, so that no hold waits for that.
func (r *Reconciler) runAndTidy(ctx context.Context, b batch.Batch, limit time.Duration) *Report {
	done := r.run(ctx, b)
	if b.Survey.Unreachable != nil || r.bounds.Confines() { // Tidying reaches the whole engine.
		return done
	}
	endpoint := b.Survey.Endpoint
	return report.Merge(done, endpoint.Backend.Tidy(ctx, endpoint.Target(), limit))
}

func closesHold(b batch.Batch) bool {
	return slices.ContainsFunc(b.Plans, func(p *rules.Plan) bool {
		return slices.ContainsFunc(p.Steps, func(s rules.Step) bool { return s.Action == schema.ActionClose })
	})
}
