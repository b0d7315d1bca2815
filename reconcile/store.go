package reconcile

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// store is [state.Store], behind which tests make writes fail.
type store interface {
	Read(context.Context, func(*state.Tx) error) error
	Write(context.Context, func(*state.Tx) error) error
	Lock(ctx context.Context, endpoint, name string) (state.Lock, error)
}

func read[T any](ctx context.Context, from store, get func(*state.Tx) (T, error)) (value T, err error) {
	err = from.Read(ctx, func(tx *state.Tx) (err error) {
		value, err = get(tx)
		return err
	})
	return value, err
}

// journal is a write transaction that keeps its events for the audit log.
type journal struct {
	*state.Tx
	events []schema.Event
}

func (j *journal) log(e *schema.Event) error {
	err := j.PutEvent(e)
	j.events = append(j.events, *e)
	return err
}

func (r *Reconciler) write(ctx context.Context, do func(*journal) error) error {
	var j journal
	err := r.store.Write(ctx, func(tx *state.Tx) error {
		j.Tx = tx
		return do(&j)
	})
	if err != nil {
		return err
	}
	for _, e := range j.events {
		r.config.Audit(e)
	}
	return nil
}

// holdsNow returns the holds that bind sb, from the state as it is in tx and from markers.
func holdsNow(tx *state.Tx, endpoint string, sb drivers.Sandbox, markers []schema.Record) ([]schema.Record, error) {
	rows, err := tx.HoldsOf(endpoint, sb.Name, sb.Alias, sb.NativeID)
	stored := make([]schema.Record, len(rows))
	for i, row := range rows {
		stored[i] = row.Record
	}
	return ledger.New(stored, markers).Binding(sb), err
}
