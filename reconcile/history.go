package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	historyPage = 1000
	// shortHistory is how many events can be searched without an index in next to no time.
	shortHistory = 10_000
)

// History returns the state's events, oldest first, together with the holds that only the markers
// have. If the scope has names or targets, it returns only their events. An engine that cannot be
// reached is a warning in the report. [Reconciler.Timeline] gives the same events in pages.
func (r *Reconciler) History(ctx context.Context, desired schema.Desired, scope Scope, filter schema.HistoryFilter) ([]schema.Event, *Report, error) {
	timeline, all := r.Timeline(ctx, desired, scope, filter)
	events := []schema.Event{}
	for from := ""; ; {
		page, next, err := timeline.Page(ctx, from, historyPage)
		if err != nil {
			return nil, Failed(err), err
		}
		events = append(events, page...)
		if next == "" {
			return events, all, all.Err()
		}
		from = next
	}
}

// Timeline looks at the markers as [Reconciler.History] does, and leaves the state's events
// to be read in pages. If the state cannot be read, the report and every page say so.
func (r *Reconciler) Timeline(ctx context.Context, desired schema.Desired, scope Scope, filter schema.HistoryFilter) (*Timeline, *Report) {
	t := &Timeline{store: r.store, moment: r.now(), sight: survey.Sight{Bounds: r.bounds}}
	t.query = state.EventQuery{Filter: filter, Narrow: len(scope.Names) > 0 || scope.Labels != nil || scope.PID != 0}
	surveyed := scope.internal()
	surveyed.Discover = true
	if r.bounds.ByLabel() && !t.query.Narrow {
		t.query.Narrow, surveyed = true, surveyed.Everywhere()
	}
	if len(scope.Targets) > 0 || r.bounds.Confines() {
		t.query.Endpoints = []string{}
	}
	t.err = r.store.Read(ctx, t.fixMoment)
	if scope.Namespace != "" && len(scope.Names) == 0 && scope.PID == 0 {
		t.err = report.Problemf(CodeInvalid, "a history cannot be narrowed to a namespace")
	}
	if t.err != nil {
		return t, Failed(t.err)
	}
	if t.query.LastSerial > shortHistory {
		_ = r.config.Store.IndexHistory(ctx) // If that fails, the pages are only slower.
	}

	var marked []schema.Event
	var mu sync.Mutex
	unread := r.surveyor().Each(ctx, desired, surveyed, func(found *survey.Survey) *Report {
		mu.Lock()
		defer mu.Unlock()
		t.sight.Add(found)
		if t.query.Endpoints != nil {
			t.query.Endpoints = append(t.query.Endpoints, found.Endpoint.Backend.Info.Endpoint)
		}
		for _, f := range found.Facts {
			if t.query.Narrow && !f.Selected {
				continue
			}
			t.include(f)
			for _, hold := range f.Unstored() {
				marked = append(marked, rules.Leave(f, rules.Request{}, nil).HoldEvents(hold, f.Stored, schema.Origin{})...)
			}
		}
		if found.Unreachable == nil {
			return asWarnings(&Report{Problems: found.Denials()})
		}
		return problem(CodeNotice, "the markers on target %s were not read: %v", found.Endpoint.Target(), found.Unreachable)
	})
	t.setMarked(marked)
	all, _ := conclude(asWarnings(r.validate(desired)), unread)
	return t, all
}

// Prune removes the transitions that began before the given time and have ended, and
// returns how many. Holds and their events are never removed, and no hold waits for it.
func (r *Reconciler) Prune(ctx context.Context, before time.Time) (pruned int64, err error) {
	if r.bounds.Confines() {
		return 0, errBounded
	}
	return r.config.Store.Prune(ctx, before)
}
