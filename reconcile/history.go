package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// History returns the state's events, oldest first, joined with the holds that only the
// markers know of. With names in the scope it is theirs alone. A back end that cannot be
// reached is a warning in the report.
func (r *Reconciler) History(ctx context.Context, desired schema.Desired, scope Scope, filter schema.HistoryFilter) ([]schema.Event, *Report, error) {
	stored, err := read(ctx, r.store, (*state.Tx).History)
	if err != nil {
		return nil, Failed(err), err
	}
	type identity struct{ endpoint, name, nativeID string }
	narrow := len(scope.Names) > 0 || scope.Labels != nil
	wanted := map[identity]bool{}
	events := []schema.Event{}
	var mu sync.Mutex
	report := r.eachSite(ctx, desired, scope, func(v *survey) *Report {
		mu.Lock()
		defer mu.Unlock()
		for _, s := range v.subjects {
			if narrow && !s.selected {
				continue
			}
			wanted[identity{s.endpoint, s.seen.Name, ""}], wanted[identity{s.endpoint, s.address.Name, ""}] = true, true
			wanted[identity{s.endpoint, "", s.seen.NativeID}] = s.seen.NativeID != ""
			for _, hold := range s.unstored() {
				events = append(events, r.stages(&decision{subject: *s, before: s}, hold, s.stored)...)
			}
		}
		if v.unreachable == nil {
			return &Report{}
		}
		return Failed(problem(CodeNotice, "the markers on target %s were not read: %v", v.target(), v.unreachable))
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
	report = merge(asWarnings(desired.Err), report)
	return events, report, report.Err()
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
