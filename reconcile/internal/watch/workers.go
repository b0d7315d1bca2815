package watch

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// A sandbox that keeps needing a change waits twice as long for each, between these
// bounds, and starts afresh once it has needed none for twice the longest.
const (
	shortestBackoff = time.Second
	longestBackoff  = 5 * time.Minute
)

// edition lasts until the files are edited. With it end the back-offs, and the changes
// that have not begun.
type edition struct {
	ctx     context.Context
	end     context.CancelFunc
	backoff workqueue.TypedRateLimiter[string]
}

func newEdition(ctx context.Context) *edition {
	ctx, end := context.WithCancel(ctx)
	return &edition{ctx, end, workqueue.NewTypedItemExponentialFailureRateLimiter[string](shortestBackoff, longestBackoff)}
}

// heldSandbox is what a watcher remembers of a held sandbox.
type heldSandbox struct {
	// key is that of its entry in the files.
	key string
	// containedBy is the hold under which it has been seen stopped, if any.
	containedBy string
}

// serve gives each name in the queue a worker. The queue hands out a name only once at a time.
func (w *watcher) serve(queue workqueue.TypedInterface[string], work func(name string)) {
	context.AfterFunc(w.ctx, queue.ShutDown)
	w.tasks.Go(func() {
		for name, closed := queue.Get(); !closed && w.ctx.Err() == nil; name, closed = queue.Get() {
			w.tasks.Go(func() {
				defer queue.Done(name)
				work(name)
			})
		}
	})
}

// planner plans with what the watcher remembers, and remembers what it sees.
func (w *watcher) planner(desired schema.Desired) rules.Planner {
	fromFiles := w.config.Planner(desired)
	return func(f *rules.Facts) *rules.Plan {
		w.mu.Lock()
		id := w.held[f.Seen.Name].containedBy
		w.mu.Unlock()
		f.WasContained = id != "" && slices.ContainsFunc(f.Holds, func(r schema.Record) bool { return r.ID == id && r.State == schema.Active })
		p := fromFiles(f)
		w.remember(&p.Facts, p.Facts.Contained())
		return p
	}
}

func (w *watcher) remember(f *rules.Facts, contained bool) {
	hold, held := ledger.First(f.Holds, schema.Active)
	if !held {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.held[f.Seen.Name]
	known.key = f.Declared.Key
	if contained {
		known.containedBy = hold.ID
	}
	w.held[f.Seen.Name] = known
}

// enqueue queues the work of a pass, and forgets the sandboxes that are no longer held.
func (w *watcher) enqueue(b batch.Batch, madeFor *edition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.planned = map[string]batch.Batch{}
	stillHeld := map[string]bool{}
	before := rules.Prerequisites(b.Plans)
	for _, p := range b.Plans {
		name := p.Facts.Seen.Name
		if p.Facts.Held() {
			stillHeld[name] = true
		}
		if p.Enforces() {
			w.holds.Add(name)
		} else if p.NeedsTransition() && b.Survey.NoState == nil && madeFor == w.edition && !w.mustWait(p, before[p]) {
			w.planned[name] = b.With(p)
			w.changes.Add(name)
		}
	}
	if b.Survey.Unreachable == nil && b.Survey.NoState == nil {
		maps.DeleteFunc(w.held, func(name string, _ heldSandbox) bool { return !stillHeld[name] })
	}
}

// mustWait reports whether a plan is left to a later pass. A start waits for a deploy to end,
// and for the starts before it. A stop waits for the stops before it, unless they have failed.
func (w *watcher) mustWait(p *rules.Plan, before []*rules.Plan) bool {
	if p.Starts() {
		return len(before) > 0 || w.projects.busy(p.Facts.Seen.Project)
	}
	return slices.ContainsFunc(before, func(first *rules.Plan) bool {
		return !first.Facts.Held() && w.edition.backoff.NumRequeues(first.Facts.Seen.Name) == 0
	})
}

// enforce looks at one held sandbox, and does what its hold needs. A failure is tried
// again at an even pace: a hold's stop never backs off.
func (w *watcher) enforce(name string) {
	w.mu.Lock()
	job, key := w.assignment, w.held[name].key
	w.mu.Unlock()
	found, _ := w.config.Surveyor.Survey(w.ctx, job.endpoint.Focus(name, key), survey.Scope{Urgent: true, StateOptional: true})
	found.Facts = found.Selected()
	for _, f := range found.Facts {
		f.Selected = false // What else the files ask of it is for a pass, which knows the scope.
	}
	b := batch.PlanHolds(w.ctx, found, found.Facts, w.planner(job.desired)).Only((*rules.Plan).Enforces)
	if len(b.Plans) == 0 {
		return
	}
	done := w.act(w.urgentRunner, b.With(b.Plans...))
	for _, s := range done.Sandboxes {
		w.remember(&b.Plans[0].Facts, s.StopConfirmed || s.Frozen)
	}
	if slices.ContainsFunc(done.Changes, func(c report.Change) bool { return c.Violation }) {
		w.violated.Store(true)
	}
	if slices.ContainsFunc(done.Changes, func(c report.Change) bool { return c.Outcome == schema.Errored || c.Outcome == schema.Open }) {
		w.holds.AddAfter(name, retry)
	} else {
		backend.Nudge(w.due)
	}
}

// change carries out what the last pass planned for one sandbox. It returns only once the
// sandbox may be changed again, since until then the queue keeps further changes back.
func (w *watcher) change(name string) {
	w.mu.Lock()
	b, planned := w.planned[name]
	edition := w.edition
	w.mu.Unlock()
	if !planned {
		return
	}
	release := w.slots.Take(edition.ctx, b.Plans[0])
	if edition.ctx.Err() != nil {
		release()
		return
	}
	began := time.Now()
	failed := w.act(w.runner, b).Err() != nil
	release()
	pause := edition.backoff.When(name)
	w.awaitPass()

	if !failed && len(b.Plans[0].Steps) > 0 && !b.Plans[0].Starts() { // A start has yet to prove that it lasts.
		edition.backoff.Forget(name)
		return
	}
	_ = backend.Pause(edition.ctx, pause-time.Since(began))
	count := edition.backoff.NumRequeues(name)
	time.AfterFunc(2*longestBackoff, func() {
		if edition.backoff.NumRequeues(name) == count {
			edition.backoff.Forget(name)
		}
	})
}

func (w *watcher) act(runner batch.Runner, b batch.Batch) *report.Report {
	done := runner.Run(w.ctx, b)
	if w.ctx.Err() == nil {
		w.config.Acted(done)
	}
	return done
}

// awaitPass asks for a pass and waits for it, so that no plan from before now is carried out.
func (w *watcher) awaitPass() {
	w.mu.Lock()
	passed := w.passed
	w.mu.Unlock()
	backend.Nudge(w.due)
	select {
	case <-passed:
	case <-w.ctx.Done():
	}
}
