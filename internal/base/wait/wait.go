// Package wait has the ways of waiting that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For waits for d, unless ctx ends first.
func For(ctx context.Context, d time.Duration) error {
	if ctx.Err() != nil { // With no time to wait, the select below could choose either case.
		return context.Cause(ctx)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Every calls do at once, and again each time it has rested, until ctx ends.
func Every(ctx context.Context, rest time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		_ = For(ctx, rest)
	}
}

// leastRest is three times the pause after which a waiting writer tries the state's lock again.
const leastRest = 6 * time.Millisecond

// AfterTurn is for a long piece of work that takes the state's lock again and again. It rests
// for as long as the last turn took. So the lock is free at least half of the time, which lets
// in even a writer that tries seldom, as earlier versions do.
func AfterTurn(ctx context.Context, took time.Duration) { _ = For(ctx, max(leastRest, took)) }
