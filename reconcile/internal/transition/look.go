package transition

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/state"
)

// The longest pause between two looks. It is longer if the engine has events, because an event ends
// the pause early.
const (
	pollBlind   = 500 * time.Millisecond
	pollWatched = 2 * time.Second
)

// look inspects the sandbox. If the engine cannot say, the sandbox is Unknown.
func (t *Transition) look(ctx context.Context) { t.lookAt(ctx, &t.facts) }

func (t *Transition) lookAt(ctx context.Context, f *rules.Facts) {
	sb, _ := t.backend.Follow(ctx, f.Seen.Ref)
	f.See(sb)
}

// refresh reads the sandbox's holds and intents from the state, and then looks at it.
func (t *Transition) refresh(ctx context.Context) error {
	f := &t.facts
	err := t.config.Journal.Store.Read(ctx, func(tx *state.Tx) error {
		intents, err := tx.IntentsOf(f.Endpoint, f.Seen.Name, f.Seen.Alias, f.Seen.NativeID)
		if err != nil {
			return err
		}
		f.Intents = intents
		return readState(tx, f)
	})
	t.look(ctx)
	return err
}

// readState adds the state's holds to the facts of each sandbox.
func readState(tx *state.Tx, sandboxes ...*rules.Facts) error {
	for _, f := range sandboxes {
		holds, err := journal.Binding(tx, f.Endpoint, f.Seen, f.Holds)
		if err != nil {
			return err
		}
		f.Holds = holds
	}
	return nil
}

// readMarker adds the marker's holds to the facts.
func (t *Transition) readMarker(ctx context.Context, f *rules.Facts) error {
	markers, err := t.backend.Markers(ctx, f.Seen)
	if err != nil {
		return drivers.NoEffect(fmt.Errorf("its marker cannot be read: %w", err))
	}
	f.Holds, f.Marked = ledger.New(f.Holds, markers).Binding(f.Seen), markers
	return nil
}

// readHolds reads the marker, and then the state.
func (t *Transition) readHolds(ctx context.Context, f *rules.Facts) error {
	unread := t.readMarker(ctx, f)
	return cmp.Or(t.config.Journal.Store.Read(ctx, func(tx *state.Tx) error { return readState(tx, f) }), unread)
}

// await looks at the sandbox until done is satisfied, at least once and for at most budget.
func (t *Transition) await(ctx context.Context, budget time.Duration, done func() bool) error {
	return t.awaitOf(ctx, &t.facts, budget, done)
}

func (t *Transition) awaitOf(ctx context.Context, f *rules.Facts, budget time.Duration, done func() bool) error {
	t.lookAt(ctx, f)
	if done() {
		return nil
	}
	deadline := time.After(budget)
	pace := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: pollBlind}
	if backend.Can[drivers.Watcher](t.backend) {
		pace.MaxInterval = pollWatched
	}
	woken, leave := t.waker.Subscribe(f.Seen.Name)
	defer leave()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-deadline:
			return fmt.Errorf("gave up waiting after %s", budget.Round(time.Second/10))
		case <-woken:
		case <-time.After(pace.NextBackOff()):
		}
		t.lookAt(ctx, f)
		if done() {
			return nil
		}
	}
}
