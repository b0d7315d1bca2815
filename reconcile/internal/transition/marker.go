package transition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// Mark writes the plan's holds to the marker, which completes the steps that record them. A marker
// only grows, so Mark needs no lock, and other machines learn of a hold at once.
func (t *Transition) Mark(ctx context.Context) {
	if len(t.steps) == 0 || t.marked || ctx.Err() != nil {
		return
	}
	t.marked = true
	t.writeMarker(ctx)
	for _, step := range t.pending() {
		if step.Verb == rules.Mark && t.facts.MarkerErr != nil {
			t.finish(step, schema.Errored)
		} else if step.WritesMarker() {
			t.finish(step, schema.Done)
		}
	}
}

func (t *Transition) writeMarker(ctx context.Context) {
	f := &t.facts
	lacking := f.Unmarked()
	if len(lacking) == 0 {
		return
	}
	hastener, hastens := drivers.As[drivers.Hastener](t.backend.Driver)
	stop, stops := rules.Find(t.pending(), rules.Stop)
	if hastens && stops && stop.Enforces && !f.Seen.Stopped() && stop.Grace < f.Seen.Grace {
		// If this fails the stop is only slower.
		_ = t.backend.Call(ctx, func(ctx context.Context) error { return hastener.Hasten(ctx, f.Seen, stop.Grace) })
	}
	f.MarkerErr = t.callUntilFresh(ctx, func(ctx context.Context) error { return t.backend.Driver.Mark(ctx, f.Seen, lacking) })
	if f.MarkerErr == nil {
		f.Marked = slices.Concat(f.Marked, lacking)
	} else if !f.Held() { // For a held sandbox, the report's verdict has this error.
		t.note(fmt.Errorf("its marker could not be written, so only this machine knows of the change: %w", f.MarkerErr))
	}
}

// callUntilFresh repeats a write that lost a race with another writer. Use it only for a write that
// is correct whatever the other writer wrote.
func (t *Transition) callUntilFresh(ctx context.Context, do func(context.Context) error) (err error) {
	for range maxAttempts {
		err = t.backend.Call(ctx, do)
		if !errors.Is(err, drivers.ErrStale) {
			break
		}
	}
	return err
}

// catchUp updates the state and the marker with what has changed since the survey: a hold that came
// in, or another sandbox that took the name.
func (t *Transition) catchUp(ctx context.Context) {
	if ctx.Err() != nil || t.facts.Seen.Phase == schema.Unknown {
		return
	}
	t.storeLearnedHolds(ctx, &t.facts)
	if t.facts.MarkerErr == nil && len(t.facts.Unmarked()) > 0 {
		_ = t.readMarker(ctx, &t.facts) // The marker probably has these holds by now. If it cannot be read, they are written anyway.
		t.writeMarker(ctx)
	}
}

func (t *Transition) storeLearnedHolds(ctx context.Context, f *rules.Facts) {
	if len(f.Unstored()) == 0 {
		return
	}
	err := t.config.Journal.Write(ctx, func(tx *journal.Tx) error { return tx.StoreHolds(rules.Leave(f, t.request, nil)) })
	if err == nil {
		f.Stored = slices.Concat(f.Stored, f.Holds)
	}
	t.note(err)
}
