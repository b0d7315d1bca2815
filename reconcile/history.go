package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// History returns the state's events, oldest first, joined with the holds that only the
// markers know of. With names in the scope it is theirs alone. A back end that cannot be
// reached is a warning in the report.
func (r *Reconciler) History(ctx context.Context, desired schema.Desired, scope Scope, filter schema.HistoryFilter) ([]schema.Event, *Report, error) {
	stored, err := journal.Read(ctx, r.store, (*state.Tx).History)
	if err != nil {
		return nil, Failed(err), err
	}
	type identity struct{ endpoint, name, nativeID string }
	narrow := len(scope.Names) > 0 || scope.Labels != nil
	wanted := map[identity]bool{}
	events := []schema.Event{}
	var mu sync.Mutex
	unread := r.surveyor().Each(ctx, desired, scope.internal(), func(found *survey.Survey) *Report {
		mu.Lock()
		defer mu.Unlock()
		for _, f := range found.Facts {
			if narrow && !f.Selected {
				continue
			}
			wanted[identity{f.Endpoint, f.Seen.Name, ""}], wanted[identity{f.Endpoint, f.Address.Name, ""}] = true, true
			wanted[identity{f.Endpoint, "", f.Seen.NativeID}] = f.Seen.NativeID != ""
			for _, hold := range f.Unstored() {
				events = append(events, rules.Leave(f, rules.Request{}, nil).HoldEvents(hold, f.Stored, schema.Origin{})...)
			}
		}
		if found.Unreachable == nil {
			return &Report{}
		}
		return problem(CodeNotice, "the markers on target %s were not read: %v", found.Endpoint.Target(), found.Unreachable)
	})

	events = slices.DeleteFunc(slices.Concat(stored, events), func(e schema.Event) bool {
		return !filter.Admits(e) || narrow && !wanted[identity{e.Endpoint, e.Address.Name, ""}] && !wanted[identity{e.Endpoint, "", e.NativeID}]
	})
	// A close that was read from a marker has no time, and goes last.
	when := func(e schema.Event) time.Time {
		if e.Time.IsZero() {
			return r.now()
		}
		return e.Time
	}
	slices.SortStableFunc(events, func(a, b schema.Event) int { return when(a).Compare(when(b)) })
	all, err := conclude(asWarnings(desired.Err), unread)
	return events, all, err
}

// Prune removes the transitions that began before the given time and have ended, and
// returns how many. Holds and their events are never removed.
func (r *Reconciler) Prune(ctx context.Context, before time.Time) (pruned int64, err error) {
	err = r.store.Write(ctx, func(tx *state.Tx) (err error) {
		pruned, err = tx.Prune(before)
		return err
	})
	return pruned, err
}
