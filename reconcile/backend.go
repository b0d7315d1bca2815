package reconcile

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	// shortCall bounds reads and marks once a back end has let a deadline pass, so that
	// one that hangs costs a run its full timeout once, not at every step.
	shortCall = 3 * time.Second
	// staleAttempts is how often a conditional call is tried against a changing marker.
	staleAttempts = 8
)

// backend is a driver whose every call has a deadline.
type backend struct {
	driver drivers.Driver // nil if it could not be opened
	broken error          // why not
	drivers.Info
	timeout time.Duration
	// silences counts the calls in a row that ran into their deadline.
	silences atomic.Int32
}

// call makes one call that should be quick.
func (b *backend) call(ctx context.Context, do func(context.Context) error) error {
	if b.silences.Load() > 0 {
		return b.callFor(ctx, min(b.timeout, shortCall), do)
	}
	return b.callFor(ctx, b.timeout, do)
}

func (b *backend) callFor(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	switch {
	case b.broken != nil:
		return drivers.NoEffect(b.broken)
	case ctx.Err() != nil:
		return drivers.NoEffect(context.Cause(ctx))
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	deadline, _ := bounded.Deadline()
	err := do(bounded)
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !time.Now().Before(deadline):
		b.silences.Add(1)
		return fmt.Errorf("no answer within %s", limit)
	}
	b.silences.Store(0)
	return err
}

// inspect returns an Unknown sandbox, with the cause as its detail, when it cannot see.
func (b *backend) inspect(ctx context.Context, ref drivers.Ref) (sb drivers.Sandbox, err error) {
	err = b.call(ctx, func(ctx context.Context) (err error) {
		sb, err = b.driver.Inspect(ctx, ref)
		return err
	})
	if err != nil {
		return unseen(ref, err), err
	}
	return sb, nil
}

func unseen(ref drivers.Ref, cause error) drivers.Sandbox {
	return drivers.Sandbox{Ref: ref, Detail: cause.Error()}
}

// follow inspects a sandbox or, if it is gone, whichever now has its name.
func (b *backend) follow(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	sb, err := b.inspect(ctx, ref)
	if sb.Phase != schema.Missing || ref.NativeID == "" {
		return sb, err
	}
	successor, err := b.inspect(ctx, drivers.Ref{Name: ref.Name})
	if successor.Phase == schema.Missing {
		return sb, nil
	}
	return successor, err
}

func (b *backend) markers(ctx context.Context, sb drivers.Sandbox) (records []schema.Record, err error) {
	err = b.call(ctx, func(ctx context.Context) (err error) {
		records, err = b.driver.Markers(ctx, sb)
		return err
	})
	return records, err
}

// qualify returns a name as the driver reports it.
func (b *backend) qualify(name string) string {
	if q, ok := drivers.As[drivers.Qualifier](b.driver); ok {
		return q.Qualify(name)
	}
	return name
}

// namespace returns the given one, or else the default. It is "." where there are none.
func (b *backend) namespace(given string) string {
	return path.Dir(b.qualify(path.Join(given, "name")))
}

func can[T any](b *backend) bool {
	_, ok := drivers.As[T](b.driver)
	return ok
}

// untilFresh repeats an attempt that lost a race on the marker.
func untilFresh(attempt func() error) (err error) {
	for range staleAttempts {
		if err = attempt(); !errors.Is(err, drivers.ErrStale) {
			break
		}
	}
	return err
}
