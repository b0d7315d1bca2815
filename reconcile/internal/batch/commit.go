package batch

import (
	"context"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/state"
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
	targets, keys, err := r.newNames(ctx, b)
	if err != nil || len(holders)+len(targets)+len(keys) == 0 {
		return err
	}
	return r.Transitions.Journal.Write(ctx, func(tx *journal.Tx) error {
		for _, target := range targets {
			if err := tx.State.PutTarget(target); err != nil {
				return err
			}
		}
		for _, key := range keys {
			if err := tx.State.PutKey(key); err != nil {
				return err
			}
		}
		for _, p := range holders {
			if err := tx.StoreHolds(p); err != nil {
				return err
			}
		}
		return nil
	})
}

// newNames returns the targets and keys of the files that the state does not remember as they are.
func (r Runner) newNames(ctx context.Context, b Batch) (targets []state.Target, keys []state.Key, err error) {
	e := b.Survey.Endpoint
	if e.Recalled {
		return nil, nil, nil
	}
	var knownTargets []state.Target
	knownKeys := map[state.Key]bool{}
	err = r.Transitions.Journal.Store.Read(ctx, func(tx *state.Tx) (err error) {
		knownTargets, err = tx.Targets()
		if err != nil || !b.RememberKeys {
			return err
		}
		all, err := tx.Keys("")
		for _, key := range all {
			knownKeys[key] = true
		}
		return err
	})
	for _, target := range e.Targets {
		latest := slices.IndexFunc(knownTargets, func(t state.Target) bool { return t.Name == target.Name })
		if latest < 0 || knownTargets[latest] != target {
			targets = append(targets, target)
		}
	}
	for _, entry := range e.Entries {
		key := state.Key{Key: entry.Key, Endpoint: e.Backend.Info.Endpoint, Address: entry.Address}
		if b.RememberKeys && entry.Match == nil && !knownKeys[key] {
			keys = append(keys, key)
		}
	}
	return targets, keys, err
}
