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

// Every calls do at once, and then again after each pause of length rest, until ctx ends.
func Every(ctx context.Context, rest time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		_ = For(ctx, rest)
	}
}

// leastRest is three times the pause after which a waiting writer tries the state's lock again.
const leastRest = 6 * time.Millisecond

// AfterTurn pauses a long job that takes the state's lock again and again. The pause is as long as the job's
// last turn took, so the lock is free at least half of the time. That lets in even a writer that seldom
// retries, as earlier versions of sandhold do.
func AfterTurn(ctx context.Context, took time.Duration) { _ = For(ctx, max(leastRest, took)) }
