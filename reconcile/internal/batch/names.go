package batch

import (
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// nameChanges are the targets and keys that the state has to store, and the keys that it has to forget.
type nameChanges struct {
	targets           []state.Target
	keys, retiredKeys []state.Key
}

func (c *nameChanges) empty() bool { return len(c.targets)+len(c.keys)+len(c.retiredKeys) == 0 }

func (c *nameChanges) store(tx *state.Tx) error {
	for _, target := range c.targets {
		if err := tx.PutTarget(target); err != nil {
			return err
		}
	}
	for _, key := range c.retiredKeys {
		if err := tx.ForgetKey(key); err != nil {
			return err
		}
	}
	for _, key := range c.keys {
		if err := tx.PutKey(key); err != nil {
			return err
		}
	}
	return nil
}

// changedNames compares the files' names with those that the state remembers.
func (b Batch) changedNames(tx *state.Tx) (*nameChanges, error) {
	targets, err := tx.Targets()
	if err != nil || !b.RememberKeys || b.Survey.Endpoint.Recalled {
		return b.newNames(targets, nil), err
	}
	keys, err := tx.Keys("")
	if err != nil {
		return nil, err
	}
	changes := b.newNames(targets, keys)
	changes.retiredKeys, err = b.retiredKeys(tx, keys)
	return changes, err
}

// newNames returns the files' targets and keys that the state lacks, or has with other values.
func (b Batch) newNames(knownTargets []state.Target, knownKeys []state.Key) *nameChanges {
	e, changes := b.Survey.Endpoint, &nameChanges{}
	if e.Recalled {
		// If the state was emptied while a watcher ran, it must learn again which targets have holds.
		forgotten := !slices.ContainsFunc(knownTargets, func(t state.Target) bool { return slices.Contains(e.Targets, t) })
		if forgotten && slices.ContainsFunc(b.Plans, func(p *rules.Plan) bool { return p.Facts.Held() }) {
			changes.targets = e.Targets
		}
		return changes
	}
	for _, target := range e.Targets {
		latest := slices.IndexFunc(knownTargets, func(t state.Target) bool { return t.Name == target.Name })
		if latest < 0 || knownTargets[latest] != target {
			changes.targets = append(changes.targets, target)
		}
	}
	known := make(map[state.Key]bool, len(knownKeys))
	for _, key := range knownKeys {
		known[key] = true
	}
	for _, entry := range e.Entries {
		key := state.Key{Key: entry.Key, Endpoint: e.Backend.Info.Endpoint, Address: entry.Address}
		if b.RememberKeys && entry.Match == nil && !known[key] {
			changes.keys = append(changes.keys, key)
		}
	}
	return changes
}

// retiredKeys returns the keys that the state can forget. It is not enough that these files lack a
// key, because other files may share the state. The key's sandbox must be gone too. It must also
// have no open hold, which someone might want to release by that key.
func (b Batch) retiredKeys(tx *state.Tx, known []state.Key) ([]state.Key, error) {
	e := b.Survey.Endpoint
	declared := make(map[string]bool, len(e.Entries))
	for _, entry := range e.Entries {
		declared[entry.Key] = true
	}
	undeclared := slices.DeleteFunc(known, func(key state.Key) bool { return declared[key.Key] })
	gone := b.Survey.Gone(undeclared)
	if len(gone) == 0 {
		return nil, nil
	}
	holds, err := b.holdsAfterwards(tx, gone)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(gone, func(key state.Key) bool {
		sb := drivers.Sandbox{Ref: drivers.Ref{Name: e.Backend.Layout.Qualify(key.Name)}}
		return slices.ContainsFunc(holds.Binding(sb), rules.IsOpen)
	}), nil
}

// holdsAfterwards returns the holds on the keys' sandboxes as they will be after the commit: those
// in the state now, and those of the batch.
func (b Batch) holdsAfterwards(tx *state.Tx, keys []state.Key) (ledger.Ledger, error) {
	var records []schema.Record
	for _, key := range keys {
		stored, err := tx.HoldsOf(key.Endpoint, b.Survey.Endpoint.Backend.Layout.Qualify(key.Name), "", "")
		if err != nil {
			return ledger.Ledger{}, err
		}
		for _, hold := range stored {
			records = append(records, hold.Record)
		}
	}
	for _, p := range b.Plans {
		records = append(records, p.Facts.Holds...)
	}
	return ledger.New(records), nil
}
