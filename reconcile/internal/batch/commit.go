package batch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/state"
)

// adoptAtOnce is how many sandboxes' past holds one transaction stores. Between two
// transactions, a hold from another process gets its turn.
const adoptAtOnce = 250

// Adopt copies Closed holds from the markers to the state, for the sandboxes that need nothing
// else. An empty state may have thousands to copy, so Adopt runs after the transitions.
func (r Runner) Adopt(ctx context.Context, b Batch) error {
	learners := b.Only(func(p *rules.Plan) bool { return onlyPast(p) && len(p.Facts.Unstored()) > 0 }).Plans
	var began time.Time
	for chunk := range slices.Chunk(learners, adoptAtOnce) {
		if !began.IsZero() {
			wait.AfterTurn(ctx, time.Since(began))
		}
		err := r.Transitions.Journal.Write(ctx, func(tx *journal.Tx) error {
			began = time.Now()
			return tx.StoreHolds(chunk...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func onlyPast(p *rules.Plan) bool {
	return !p.NeedsTransition() && !slices.ContainsFunc(p.Facts.Holds, rules.IsOpen)
}

// Commit brings the state up to date with a batch, in one transaction. It stores all holds except
// those that are left to Adopt. It also stores the targets and keys that let a later command work
// without the files. If nothing is new, it writes nothing (promise 6).
func (r Runner) Commit(ctx context.Context, b Batch) error {
	e := b.Survey.Endpoint
	holders := b.Only(func(p *rules.Plan) bool { return !onlyPast(p) && len(p.Facts.Unstored()) > 0 }).Plans
	if e.Backend.Info.Endpoint == "" && len(holders) > 0 {
		return fmt.Errorf("no hold can be recorded on target %s until it can be opened", e.Target())
	} else if e.Backend.Info.Endpoint == "" {
		return nil
	}
	if !slices.ContainsFunc(holders, func(p *rules.Plan) bool { return p.Request.Explicit && p.Enforces() }) {
		return r.store(ctx, b, holders)
	}
	// The hold command records its hold even after an interrupt.
	if err := r.store(context.WithoutCancel(ctx), b, holders); err != nil {
		return fmt.Errorf("the state could not save the hold, and a hold that is not saved stops nothing: %w", err)
	}
	return nil
}

func (r Runner) store(ctx context.Context, b Batch, holders []*rules.Plan) error {
	if slices.ContainsFunc(holders, (*rules.Plan).Enforces) {
		ctx = state.Urgent(ctx)
	}
	names, err := journal.Read(ctx, r.Transitions.Journal.Store, b.changedNames)
	if names == nil && err == nil { // There is no state yet.
		names = b.newNames(nil, nil)
	}
	if err != nil || len(holders) == 0 && names.empty() {
		return err
	}
	return r.Transitions.Journal.Write(ctx, func(tx *journal.Tx) error {
		if err := names.store(tx.State); err != nil {
			return err
		}
		return tx.StoreHolds(holders...)
	})
}
