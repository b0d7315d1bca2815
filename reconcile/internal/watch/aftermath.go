package watch

import (
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
)

// handOver passes a batch to followPasses. It replaces an earlier batch that followPasses has not taken yet.
func (w *watcher) handOver(b batch.Batch) {
	select {
	case <-w.latest:
	default:
	}
	w.latest <- b
}

// followPasses does the rest of each pass's work: it updates the state, checks the guard and
// reports. The state or the guard may be slow, so this runs in its own goroutine, and no hold waits
// for it (promise 8).
func (w *watcher) followPasses() {
	var guard backend.GuardCheck
	var again <-chan time.Time
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-again:
			backend.Nudge(w.due)
		case b := <-w.latest:
			unstored := w.store(b)
			if unstored != nil {
				again = time.After(retry)
			}
			if w.doubtGuard.Swap(false) {
				guard.Forget()
			}
			seen := overview(b)
			guard.Label(w.ctx, b.Survey.Endpoint.Backend, seen.Sandboxes)
			if w.ctx.Err() == nil {
				w.config.Surveyed(w.id, report.Merge(seen, report.Failed(unstored), w.tidying.afterPass(&b.Survey)))
			}
		}
	}
}

// store commits what no worker will: the files' names, and holds that only markers have.
func (w *watcher) store(b batch.Batch) error {
	quiet := b.Only(func(p *rules.Plan) bool { return len(p.Steps) == 0 })
	if b.Survey.NoState != nil {
		return b.Survey.NoState
	}
	if err := w.holdRunner.Commit(w.ctx, quiet); err != nil {
		return err
	}
	return w.runner.Adopt(w.ctx, quiet)
}

// overview is the batch's forecast, with the status of every sandbox that is managed or held.
func overview(b batch.Batch) *report.Report {
	seen := b.Forecast()
	seen.Sandboxes = nil
	for _, p := range b.Plans {
		if p.Facts.Selected || p.Facts.Held() {
			seen.Sandboxes = append(seen.Sandboxes, p.Status(&p.Facts))
		}
	}
	return seen
}
