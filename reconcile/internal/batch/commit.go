package batch

import (
	"context"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
)

// Commit brings the state up to date with a batch, in one transaction. It stores the holds,
// also those found only in markers, and the names that let a later command work without the
// files. With nothing new it writes nothing (promise 6).
func (r Runner) Commit(ctx context.Context, b Batch) error {
	e := b.Survey.Endpoint
	holders := b.Only(func(p *rules.Plan) bool { return len(p.Facts.Unstored()) > 0 }).Plans
	if e.Backend.Info.Endpoint == "" && len(holders) > 0 {
		return fmt.Errorf("no hold can be recorded on target %s until it can be opened", e.Target())
	} else if e.Backend.Info.Endpoint == "" {
		return nil
	}
	if slices.ContainsFunc(holders, func(p *rules.Plan) bool { return p.Request.Explicit && p.Enforces() }) {
		ctx = context.WithoutCancel(ctx) // The hold command records its hold even after an interrupt.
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
		for _, p := range holders {
			if err := tx.StoreHolds(p); err != nil {
				return err
			}
		}
		return nil
	})
}
