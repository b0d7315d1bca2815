// Package journal reads the state, and writes holds and events to it on someone's behalf.
package journal

import (
	"context"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Store is the part of [state.Store] that is used here. It is an interface so that tests can make writes fail.
type Store interface {
	Read(context.Context, func(*state.Tx) error) error
	Write(context.Context, func(*state.Tx) error) error
	Lock(ctx context.Context, endpoint, name string) (state.Lock, error)
}

// Read returns one value from the state.
func Read[T any](ctx context.Context, from Store, get func(*state.Tx) (T, error)) (value T, err error) {
	err = from.Read(ctx, func(tx *state.Tx) (err error) {
		value, err = get(tx)
		return err
	})
	return value, err
}

// Binding returns the holds that bind sb. It merges the holds in the state with those in known.
func Binding(tx *state.Tx, endpoint string, sb drivers.Sandbox, known []schema.Record) ([]schema.Record, error) {
	rows, err := tx.HoldsOf(endpoint, sb.Name, sb.Alias, sb.NativeID)
	stored := make([]schema.Record, len(rows))
	for i, row := range rows {
		stored[i] = row.Record
	}
	return ledger.New(stored, known).Binding(sb), err
}

// Journal writes to the state in the name of Origin, and passes each event to Audit.
type Journal struct {
	Store  Store
	Origin schema.Origin
	Now    func() time.Time
	Audit  func(schema.Event)
}

// Tx is a write transaction that keeps its events for the audit log.
type Tx struct {
	State   *state.Tx
	journal *Journal
	events  []schema.Event
}

// Write runs do in a transaction, and passes its events on once they are on disk.
func (j *Journal) Write(ctx context.Context, do func(*Tx) error) error {
	tx := Tx{journal: j}
	err := j.Store.Write(ctx, func(stateTx *state.Tx) error {
		tx.State = stateTx
		return do(&tx)
	})
	if err != nil {
		return err
	}
	for _, e := range tx.events {
		j.Audit(e)
	}
	return nil
}

// Log appends the event and sets its serial. An event that has a serial is rewritten.
func (tx *Tx) Log(e *schema.Event) error {
	err := tx.State.PutEvent(e)
	tx.events = append(tx.events, *e)
	return err
}

// StoreHolds writes the plans' holds that the state lacks, with their events.
func (tx *Tx) StoreHolds(plans ...*rules.Plan) error {
	for _, p := range plans {
		if err := tx.storeHoldsOf(p); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) storeHoldsOf(p *rules.Plan) error {
	f := &p.Facts
	stored, err := Binding(tx.State, f.Endpoint, f.Seen, nil)
	if err != nil {
		return err
	}
	for _, hold := range f.Unstored() {
		if err := tx.State.PutHold(state.Hold{Endpoint: f.Endpoint, Target: f.Address.Target, Record: hold}); err != nil {
			return err
		}
		for _, event := range p.HoldEvents(hold, stored, tx.journal.Origin) {
			if event.Time.IsZero() {
				event.Time = tx.journal.Now()
			}
			if err := tx.Log(&event); err != nil {
				return err
			}
		}
	}
	return nil
}
