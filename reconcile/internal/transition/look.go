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
	"github.com/sandhold/sandhold/state"
)

// The longest pause between two looks, without and with events to cut it short.
const (
	pollBlind   = 500 * time.Millisecond
	pollWatched = 2 * time.Second
)

// look inspects the sandbox. If the back end cannot say, the sandbox is Unknown.
func (t *transition) look(ctx context.Context) {
	sb, _ := t.backend.Follow(ctx, t.facts.Seen.Ref)
	t.facts.See(sb)
}

// refresh reads the sandbox's holds and intents from the state, and then looks at it.
func (t *transition) refresh(ctx context.Context) error {
	f := &t.facts
	err := t.config.Journal.Store.Read(ctx, func(tx *state.Tx) error {
		intents, err := tx.IntentsOf(f.Endpoint, f.Seen.Name, f.Seen.Alias, f.Seen.NativeID)
		if err != nil {
			return err
		}
		f.Intents = intents
		return t.readState(tx)
	})
	t.look(ctx)
	return err
}

// readState adds the state's holds to the facts.
func (t *transition) readState(tx *state.Tx) error {
	holds, err := journal.Binding(tx, t.facts.Endpoint, t.facts.Seen, t.facts.Holds)
	if err == nil {
		t.facts.Holds = holds
	}
	return err
}

// readMarker adds the marker's holds to the facts.
func (t *transition) readMarker(ctx context.Context) error {
	markers, err := t.backend.Markers(ctx, t.facts.Seen)
	if err != nil {
		return drivers.NoEffect(fmt.Errorf("its marker cannot be read: %w", err))
	}
	t.facts.Holds, t.facts.Marked = ledger.New(t.facts.Holds, markers).Binding(t.facts.Seen), markers
	return nil
}

// readHolds reads the marker, and then the state.
func (t *transition) readHolds(ctx context.Context) error {
	unread := t.readMarker(ctx)
	return cmp.Or(t.config.Journal.Store.Read(ctx, t.readState), unread)
}

// await looks at the sandbox until done is satisfied, at least once and for at most budget.
func (t *transition) await(ctx context.Context, budget time.Duration, done func() bool) error {
	t.look(ctx)
	if done() {
		return nil
	}
	deadline := time.After(budget)
	pace := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: pollBlind}
	if backend.Can[drivers.Watcher](t.backend) {
		pace.MaxInterval = pollWatched
	}
	woken, leave := t.waker.Subscribe(t.facts.Seen.Name)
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
		t.look(ctx)
		if done() {
			return nil
		}
	}
}
