// Package wait has the ways of waiting that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For waits for d, unless ctx ends first.
func For(ctx context.Context, d time.Duration) error {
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
