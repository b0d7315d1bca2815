package batch

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
)

// holdsAtOnce limits the stops of held sandboxes that run at once. Its only purpose is to keep a
// huge hold within the usual limit on open files, since each stop has a lock and a connection.
const holdsAtOnce = 400

// Slots bounds the transitions on one endpoint.
type Slots struct {
	free        *semaphore.Weighted
	startWeight int64
}

// NewSlots returns slots for sandboxes that are not held.
func (r Runner) NewSlots() Slots {
	if r.Parallelism > 0 {
		return Slots{semaphore.NewWeighted(int64(r.Parallelism)), 1}
	}
	return Slots{semaphore.NewWeighted(32), 4}
}

// NewHoldSlots returns slots for held sandboxes.
func NewHoldSlots() Slots { return Slots{semaphore.NewWeighted(holdsAtOnce), 1} }

// Take waits until the plan may run. If ctx ends first, the transition will skip its steps.
func (s Slots) Take(ctx context.Context, p *rules.Plan) (release func()) {
	if p.Starts() {
		return acquire(ctx, s.free, s.startWeight)
	}
	return s.TakeOne(ctx)
}

// TakeOne is Take for work that starts nothing.
func (s Slots) TakeOne(ctx context.Context) (release func()) { return acquire(ctx, s.free, 1) }

func acquire(ctx context.Context, free *semaphore.Weighted, weight int64) (release func()) {
	if free.Acquire(ctx, weight) != nil {
		return func() {}
	}
	return func() { free.Release(weight) }
}
