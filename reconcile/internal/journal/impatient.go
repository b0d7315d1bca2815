package journal

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/state"
)

// How long an impatient transaction waits to begin: at first, and once one has given up.
const (
	patience      = 2 * time.Second
	shortPatience = 100 * time.Millisecond
)

// Impatient returns a view of the store for work on holds that are on record already. Its
// transactions go before others, and give up soon if another process keeps the state
// locked, since such a hold is enforced with or without the state (promise 8).
func Impatient(store Store) Store { return &impatient{Store: store} }

type impatient struct {
	Store
	readsStuck, writesStuck atomic.Bool
}

func (s *impatient) Read(ctx context.Context, do func(*state.Tx) error) error {
	return hurry(ctx, &s.readsStuck, func(ctx context.Context) error { return s.Store.Read(ctx, do) })
}

func (s *impatient) Write(ctx context.Context, do func(*state.Tx) error) error {
	return hurry(ctx, &s.writesStuck, func(ctx context.Context) error { return s.Store.Write(ctx, do) })
}

func hurry(ctx context.Context, stuck *atomic.Bool, transact func(context.Context) error) error {
	limit := patience
	if stuck.Load() {
		limit = shortPatience
	}
	bounded, cancel := context.WithTimeout(state.Urgent(ctx), limit)
	defer cancel()
	err := transact(bounded)
	stuck.Store(err != nil && bounded.Err() != nil && ctx.Err() == nil)
	return err
}
