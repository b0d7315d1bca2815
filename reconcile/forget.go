package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Forget removes a retired target and its keys from the state, so that runs with no files, or with
// broken ones, no longer look there. Holds and history stay. Forget contacts no engine, and returns
// the endpoint that it forgot. The argument endpoint may be empty if the target's name has only
// ever stood for one endpoint.
func (r *Reconciler) Forget(ctx context.Context, target, endpoint string) (forgotten string, err error) {
	if r.bounds.Confines() {
		return "", errBounded
	}
	remembered, err := journal.Read(ctx, r.store, (*state.Tx).Targets)
	if err != nil {
		return "", err
	}
	chosen, err := chooseTarget(remembered, target, endpoint)
	if err != nil {
		return "", err
	}
	return chosen.Endpoint, r.store.Write(ctx, func(tx *state.Tx) error {
		holds, err := tx.OpenHolds()
		if err != nil {
			return err
		}
		if hold, held := activeHoldOn(chosen, holds); held {
			return report.Problemf(CodeHeld, "target %s is not forgotten: %s is held there by %s, and nothing would enforce that hold; release it first",
				target, hold.Name, hold.ID).About(hold.ID)
		}
		return tx.ForgetTarget(chosen)
	})
}

func chooseTarget(remembered []state.Target, name, endpoint string) (state.Target, error) {
	var endpoints []string
	var fitting []state.Target
	for _, t := range remembered {
		if t.Name != name {
			continue
		}
		endpoints = append(endpoints, t.Endpoint)
		if endpoint == "" || endpoint == t.Endpoint {
			fitting = append(fitting, t)
		}
	}
	switch {
	case len(endpoints) == 0:
		return state.Target{}, report.Problemf(CodeNotFound, "the state remembers no target named %q", name)
	case len(fitting) != 1:
		return state.Target{}, report.Problemf(CodeInvalid, "target %s has stood for %s: name the endpoint to forget", name, strings.Join(endpoints, ", "))
	}
	return fitting[0], nil
}

// activeHoldOn finds a hold that was placed through the target, and that is Active in all its copies.
func activeHoldOn(target state.Target, holds []state.Hold) (schema.Record, bool) {
	var records []schema.Record
	for _, h := range holds {
		if h.Endpoint == target.Endpoint {
			records = append(records, h.Record)
		}
	}
	merged := ledger.New(records)
	for _, h := range holds {
		if h.Endpoint != target.Endpoint || h.Target != target.Name {
			continue
		}
		stillActive := func(r schema.Record) bool { return r.ID == h.ID && r.State == schema.Active }
		if slices.ContainsFunc(merged.Binding(drivers.Sandbox{Ref: drivers.Ref{Name: h.Name}}), stillActive) {
			return h.Record, true
		}
	}
	return schema.Record{}, false
}
