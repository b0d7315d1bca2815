package journal

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/state"
)

// How long an impatient transaction waits to begin. After one has given up, the next ones wait only
// shortPatience.
const (
	patience      = 2 * time.Second
	shortPatience = 100 * time.Millisecond
)

// Impatient returns a view of the store for enforcing holds that are already on record. Its
// transactions go before others. They give up soon if another process keeps the state locked,
// because such a hold must be enforced with or without the state (promise 8).
func Impatient(store Store) Store { return &impatient{Store: store} }

type impatient struct {
	Store
	reads, writes lane
}

func (s *impatient) Read(ctx context.Context, do func(*state.Tx) error) error {
	return s.reads.run(ctx, func(ctx context.Context) error { return s.Store.Read(ctx, do) })
}

func (s *impatient) Write(ctx context.Context, do func(*state.Tx) error) error {
	return s.writes.run(ctx, func(ctx context.Context) error { return s.Store.Write(ctx, do) })
}

// lane tracks the transactions of one kind: the reads, or the writes.
type lane struct {
	stuck atomic.Bool
	// finished counts the transactions that did not give up. As long as it grows, the state is busy
	// but not stuck, so waiting goes on.
	finished atomic.Int64
}

func (l *lane) run(ctx context.Context, transact func(context.Context) error) error {
	limit := patience
	if l.stuck.Load() {
		limit = shortPatience
	}
	bounded, giveUp := context.WithCancelCause(state.Urgent(ctx))
	defer giveUp(nil)
	go func(before int64) {
		for wait.For(bounded, limit) == nil && l.finished.Load() != before {
			before = l.finished.Load()
		}
		giveUp(context.DeadlineExceeded)
	}(l.finished.Load())

	err := transact(bounded)
	gaveUp := err != nil && bounded.Err() != nil
	if !gaveUp {
		l.finished.Add(1)
	}
	l.stuck.Store(gaveUp && ctx.Err() == nil)
	return err
}
