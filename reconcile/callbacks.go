package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/sandhold/sandhold/internal/base/relay"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// callbackPatience is how long a finished run waits for a single call of Progress, Audit or Notify.
const callbackPatience = time.Second

// callbacks queues the calls of the caller's Progress, Audit and Notify, so that a slow one cannot
// delay a hold (promise 8).
type callbacks struct {
	progress *relay.Queue[Change]
	audit    *relay.Queue[schema.Event]
	notify   *relay.Queue[Notification]
	// announcing counts the calls to Announcers that are under way. Each has a deadline.
	announcing *sync.WaitGroup
}

// newCallbacks makes the queues. It calls missed if a callback falls so far behind that calls are dropped.
func (r *Reconciler) newCallbacks(missed func(*Report)) callbacks {
	return callbacks{
		progress: relay.New(r.config.Progress, func(count int) {
			missed(problem(CodeNotice, "progress was taken in too slowly, so %d changes were not shown", count))
		}),
		audit: relay.New(r.config.Audit, func(count int) {
			missed(problem(CodeFailed, "the audit took events in too slowly, so it lacks %d, which history still has", count))
		}),
		notify: relay.New(r.config.Notify, func(count int) {
			missed(problem(CodeNotice, "notifications were taken in too slowly, so %d were left out", count))
		}),
		announcing: &sync.WaitGroup{},
	}
}

// flush waits for the calls that are still due, unless one of them is stuck.
func (c callbacks) flush() *Report {
	defer c.announcing.Wait()
	late := c.progress.Flush(callbackPatience) + c.audit.Flush(callbackPatience) + c.notify.Flush(callbackPatience)
	if late == 0 {
		return &Report{}
	}
	return problem(CodeNotice, "a call of Progress, Audit or Notify has not returned, so %d calls are still to come", late)
}

// run carries a batch out.
func (r *Reconciler) run(ctx context.Context, b batch.Batch) *Report {
	var mu sync.Mutex
	var missed []*Report
	heard := r.newCallbacks(func(what *Report) {
		mu.Lock()
		defer mu.Unlock()
		missed = append(missed, what)
	})
	done := r.withholdCauses(r.runner(heard).Run(ctx, b))
	late := heard.flush()
	mu.Lock()
	defer mu.Unlock()
	return report.Merge(append([]*Report{done, late}, missed...)...)
}
