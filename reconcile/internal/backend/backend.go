// Package backend opens drivers, and gives each call on one a deadline.
package backend

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/schema"
)

const (
	// shortCall is the deadline for quick calls once an engine has missed a deadline. So an engine
	// that hangs costs a run the full timeout once, and not at every step.
	shortCall = 3 * time.Second
	// hopeless is how many timeouts in a row make an engine count as not answering.
	hopeless = 8
	// callerPatience is the longest that a hold waits to learn the engine's name for the caller.
	callerPatience = 250 * time.Millisecond
)

// Pool opens each target once. It is safe for concurrent use.
type Pool struct {
	Open func(schema.Target) (drivers.Driver, error)
	// Timeout bounds a call that should be quick.
	Timeout time.Duration

	mu      sync.Mutex
	drivers map[schema.Target]drivers.Driver
}

// Get returns the target's engine for one run. If the driver cannot be opened, every
// call on the result fails, and the next Get tries again.
func (p *Pool) Get(target schema.Target) *Backend {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drivers == nil {
		p.drivers = map[schema.Target]drivers.Driver{}
	}
	if p.drivers[target] == nil {
		driver, err := p.Open(target)
		if err != nil {
			return &Backend{Broken: err}
		}
		p.drivers[target] = driver
	}
	driver := p.drivers[target]
	return &Backend{Driver: driver, Info: driver.Info(), Layout: partition.LayoutOf(driver), timeout: p.Timeout}
}

// Close closes the drivers.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, driver := range p.drivers {
		errs = append(errs, driver.Close())
	}
	clear(p.drivers)
	return errors.Join(errs...)
}

// Backend is a driver, and what one run has learned of how it answers.
type Backend struct {
	// Driver is nil if it could not be opened, and Broken then says why.
	Driver drivers.Driver
	Broken error
	Info   drivers.Info
	Layout partition.Layout

	timeout        time.Duration
	timeoutsInARow atomic.Int32
}

// Can reports whether the driver has an optional interface.
func Can[T any](b *Backend) bool {
	_, ok := drivers.As[T](b.Driver)
	return ok
}

// Unresponsive reports whether so many calls have timed out that more are not worth the wait.
func (b *Backend) Unresponsive() bool { return b.timeoutsInARow.Load() > hopeless }

// Call makes a call that should be quick.
func (b *Backend) Call(ctx context.Context, do func(context.Context) error) error {
	if b.timeoutsInARow.Load() > 0 {
		return b.CallWithin(ctx, min(b.timeout, shortCall), do)
	}
	return b.CallWithin(ctx, b.timeout, do)
}

// CallWithin makes a call that may take as long as limit.
func (b *Backend) CallWithin(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	switch {
	case b.Broken != nil:
		return drivers.NoEffect(b.Broken)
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
		b.timeoutsInARow.Add(1)
		return fmt.Errorf("no answer within %s", limit)
	}
	b.timeoutsInARow.Store(0)
	return err
}

// Ask is Call for a call that returns a value.
func Ask[T any](ctx context.Context, b *Backend, ask func(context.Context) (T, error)) (value T, err error) {
	err = b.Call(ctx, func(ctx context.Context) (err error) {
		value, err = ask(ctx)
		return err
	})
	return value, err
}

// Caller returns the engine's own name for the caller, or "" if it has none or is slow to say.
func (b *Backend) Caller(ctx context.Context) string {
	identifier, ok := drivers.As[drivers.Identifier](b.Driver)
	if !ok {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, callerPatience)
	defer cancel()
	name, _ := identifier.Caller(ctx) // Without a name, the actor that the caller gave is recorded alone.
	return name
}

// Markers reads the records that could bind the sandbox.
func (b *Backend) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	return Ask(ctx, b, func(ctx context.Context) ([]schema.Record, error) { return b.Driver.Markers(ctx, sb) })
}

// Follow inspects a sandbox. If that sandbox is gone, it inspects whichever sandbox has the name
// now. If the engine does not answer, the sandbox is Unknown.
func (b *Backend) Follow(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	sb, err := Ask(ctx, b, func(ctx context.Context) (drivers.Sandbox, error) { return b.Driver.Inspect(ctx, ref) })
	if err != nil {
		return Unseen(ref, err), err
	}
	if sb.Phase != schema.Missing || ref.NativeID == "" {
		return sb, nil
	}
	successor, err := b.Follow(ctx, drivers.Ref{Name: ref.Name})
	if successor.Phase == schema.Missing {
		return sb, nil
	}
	return successor, err
}

// Unseen returns an Unknown sandbox, with the cause as its detail.
func Unseen(ref drivers.Ref, cause error) drivers.Sandbox {
	return drivers.Sandbox{Ref: ref, Detail: cause.Error()}
}
