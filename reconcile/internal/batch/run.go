package batch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/transition"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Runner carries batches out.
type Runner struct {
	Transitions transition.Config
	// Parallelism bounds the transitions on one endpoint. Zero allows 32 stops or 8 starts.
	Parallelism int
	// Waker, if set, has the back end's events already. Otherwise a run listens for itself.
	Waker *backend.Waker
}

// Run commits the batch's holds, and then runs its transitions. So a hold is on disk before
// its stop is requested (promise 2).
func (r Runner) Run(ctx context.Context, b Batch) *report.Report {
	uncommitted := r.Commit(ctx, b)
	if uncommitted != nil {
		b = b.Restrict((*rules.Plan).RecordedHoldsOnly)
	}
	results := r.runTransitions(ctx, b)
	done := b.Report(func(p *rules.Plan) *report.Report {
		if result := results[p]; result != nil {
			return p.Report(*result)
		}
		return p.Report(p.Untouched())
	})
	if ctx.Err() != nil && slices.ContainsFunc(done.Changes, func(c report.Change) bool { return c.Outcome == schema.Skipped }) {
		return report.Merge(done, report.Failed(report.Problemf(report.CodeFailed,
			"target %s: %v before every change had begun; run it again", b.Survey.Endpoint.Target(), context.Cause(ctx))))
	}
	return report.Merge(done, report.Failed(uncommitted))
}

// runTransitions begins with the held sandboxes, and ends with those that are to start.
func (r Runner) runTransitions(ctx context.Context, b Batch) map[*rules.Plan]*rules.Result {
	ctx, stopListening := context.WithCancel(ctx)
	defer stopListening()
	back, waker := b.Survey.Endpoint.Backend, r.Waker
	if waker == nil {
		waker = &backend.Waker{}
		if watcher, ok := drivers.As[drivers.Watcher](back.Driver); ok {
			//nolint:errcheck // Polling finds whatever the events would have.
			waker.Listen = func() { go watcher.Watch(ctx, b.Survey.Partitions.Names(), waker.Wake) }
		}
	}
	queue := b.Only((*rules.Plan).NeedsTransition).Plans
	slices.SortStableFunc(queue, func(a, b *rules.Plan) int { return cmp.Compare(rank(a), rank(b)) })

	results := map[*rules.Plan]*rules.Result{}
	slots := r.NewSlots()
	var wg sync.WaitGroup
	for _, p := range queue {
		result := new(rules.Result)
		results[p] = result
		release := slots.Take(ctx, p) // If ctx has ended, the transition skips its steps.
		wg.Go(func() {
			defer release()
			*result = transition.Run(ctx, r.Transitions, back, waker, p)
		})
	}
	wg.Wait()
	return results
}

func rank(p *rules.Plan) int {
	switch {
	case p.Facts.Held():
		return 0
	case p.Starts():
		return 2
	}
	return 1
}

// Slots bounds the transitions on one endpoint.
type Slots struct {
	free        *semaphore.Weighted
	startWeight int64
}

// NewSlots returns slots that are all free.
func (r Runner) NewSlots() Slots {
	if r.Parallelism > 0 {
		return Slots{semaphore.NewWeighted(int64(r.Parallelism)), 1}
	}
	return Slots{semaphore.NewWeighted(32), 4}
}

// Take waits until the plan may run, or until ctx ends.
func (s Slots) Take(ctx context.Context, p *rules.Plan) (release func()) {
	weight := int64(1)
	if p.Starts() {
		weight = s.startWeight
	}
	if s.free.Acquire(ctx, weight) != nil {
		return func() {}
	}
	return func() { s.free.Release(weight) }
}
