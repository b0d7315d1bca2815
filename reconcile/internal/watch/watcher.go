package watch

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"k8s.io/client-go/util/workqueue"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

const (
	// gather is the least time between two full passes, in which a burst of events becomes one.
	gather = 100 * time.Millisecond
	// retry is the pause before a held sandbox or an unreachable target is tried again.
	retry = time.Second
	// A back end that announces nothing is polled, at rest for this many times as long as a pass takes.
	pollRest = 200
)

// assignment is what a watcher is to apply, and where.
type assignment struct {
	endpoint *survey.Endpoint
	desired  schema.Desired
}

// watcher keeps one endpoint reconciled. A pass surveys all of it, and queues the names of
// the sandboxes that need something. Passes run one at a time and never wait for a worker.
type watcher struct {
	config *Config
	id     string
	// runner is for changes. urgentRunner is for holds, and does not wait for a locked state.
	runner, urgentRunner batch.Runner
	ctx                  context.Context
	stop                 context.CancelFunc
	due                  chan struct{}
	tasks                sync.WaitGroup
	// Holds have a queue of their own and no slots, so that they never wait for other work.
	holds, changes workqueue.TypedDelayingInterface[string]
	slots          batch.Slots
	// Only passes use these three.
	projects    projects
	guard       backend.GuardCheck
	uncommitted error

	violated atomic.Bool
	tidying  tidying

	// nextDue is when a lifetime next ends, as of the last pass.
	nextDue time.Time

	mu         sync.Mutex
	assignment assignment
	edition    *edition
	// held has the held sandboxes, and planned the last pass's batch for each one in changes.
	held    map[string]heldSandbox
	planned map[string]batch.Batch
	// passed is closed once a pass that has yet to begin has ended.
	passed chan struct{}
}

func newWatcher(ctx context.Context, config *Config, first assignment) *watcher {
	w := &watcher{
		config: config, id: first.endpoint.ID(), runner: config.Runner, due: make(chan struct{}, 1), slots: config.Runner.NewSlots(),
		holds: workqueue.NewTypedDelayingQueue[string](), changes: workqueue.NewTypedDelayingQueue[string](),
		held: map[string]heldSandbox{}, passed: make(chan struct{}),
	}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.runner.Waker = &backend.Waker{}
	urgentJournal := *w.runner.Transitions.Journal
	urgentJournal.Store = config.Surveyor.Store
	w.urgentRunner = w.runner
	w.urgentRunner.Transitions.Journal = &urgentJournal
	w.tidying.due = make(chan *survey.Endpoint, 1)
	w.assignment, w.edition = first, newEdition(w.ctx)
	backend.Nudge(w.due)
	return w
}

func (w *watcher) assign(next assignment, edited bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.assignment = next
	if edited {
		w.edition.end()
		w.edition, w.planned = newEdition(w.ctx), nil
	}
}

func (w *watcher) endpoint() *survey.Endpoint {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.assignment.endpoint
}

func (w *watcher) holdsAny() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.held) > 0
}

func (w *watcher) run() {
	defer w.config.Surveyed(w.id, nil)
	defer w.tasks.Wait()
	w.serve(w.holds, w.enforce)
	w.serve(w.changes, w.change)
	w.tasks.Go(func() { w.tidying.run(w.ctx) })

	var listening *survey.Survey
	unlisten := func() {}
	var alarm <-chan time.Time
	for {
		select {
		case <-w.ctx.Done():
			unlisten()
			return
		case <-w.due:
		case <-alarm:
		}
		began := time.Now()
		found := w.pass()
		took := time.Since(began)
		if found != nil && !sameEvents(found, listening) {
			unlisten()
			listening, unlisten = found, w.listen(found)
		}
		alarm = time.After(w.rest(found, took))
		_ = backend.Pause(w.ctx, max(gather, min(took, retry)))
	}
}

// pass surveys the whole endpoint, and queues its work. It returns nil once the watcher is stopped.
func (w *watcher) pass() *survey.Survey {
	w.mu.Lock()
	job, edition, passed := w.assignment, w.edition, w.passed
	w.passed = make(chan struct{})
	w.mu.Unlock()
	defer close(passed)

	found, _ := w.config.Surveyor.Survey(w.ctx, job.endpoint, survey.Scope{Labels: w.config.Scope.Labels, Namespace: w.config.Scope.Namespace, StateOptional: true})
	b := batch.Plan(w.ctx, found, found.Facts, w.planner(job.desired))
	b.RememberKeys = job.desired.Err == nil
	w.projects.note(b, time.Now())
	if w.ctx.Err() != nil {
		return nil
	}
	w.enqueue(b, edition)
	w.nextDue = time.Time{}
	if len(b.Due) > 0 {
		w.nextDue = slices.MinFunc(b.Due, func(a, b report.Due) int { return a.Time.Compare(b.Time) }).Time
	}
	// A worker commits its own plan. What is left are names, and holds found in markers.
	w.uncommitted = nil
	if quiet := b.Only(func(p *rules.Plan) bool { return len(p.Steps) == 0 }); found.NoState == nil {
		w.uncommitted = w.urgentRunner.Commit(w.ctx, quiet)
		if w.uncommitted == nil {
			w.uncommitted = w.runner.Adopt(w.ctx, quiet)
		}
	}

	seen := b.Forecast()
	seen.Sandboxes = nil
	for _, p := range b.Plans {
		if p.Facts.Selected || p.Facts.Held() {
			seen.Sandboxes = append(seen.Sandboxes, p.Status(&p.Facts))
		}
	}
	// A violation shows that no guard is in force, and an engine that was down may come back without one.
	if found.Unreachable != nil || w.violated.Swap(false) {
		w.guard.Forget()
	}
	w.guard.Label(w.ctx, job.endpoint.Backend, seen.Sandboxes)
	w.config.Surveyed(w.id, report.Merge(seen, report.Failed(cmp.Or(found.NoState, w.uncommitted)), w.tidying.afterPass(found)))
	return &b.Survey
}

// rest is how long until a pass is due even if nothing is announced.
func (w *watcher) rest(found *survey.Survey, took time.Duration) time.Duration {
	if found == nil || found.Unreachable != nil || found.NoState != nil || w.uncommitted != nil {
		return retry
	}
	rest := time.Duration(math.MaxInt64)
	if !backend.Can[drivers.Watcher](found.Endpoint.Backend) {
		rest = max(retry, took*pollRest)
	}
	for _, at := range w.projects.quietAt {
		rest = min(rest, time.Until(at))
	}
	// Count from before the pass, so that what fell due during it is not missed.
	began := w.config.Now().Add(-took)
	wakeAt := func(t time.Time) {
		if t.After(began) {
			rest = min(rest, t.Sub(began)-took+time.Millisecond)
		}
	}
	wakeAt(w.nextDue)
	for _, entry := range found.Endpoint.EveryEntry() {
		wakeAt(entry.ShutdownTime)
		if entry.Schedule != nil {
			wakeAt(entry.Schedule.Next(began))
		}
	}
	return rest
}

// sameEvents reports whether one stream of events serves both surveys.
func sameEvents(a, b *survey.Survey) bool {
	return b != nil && a.Endpoint.Backend.Driver == b.Endpoint.Backend.Driver && slices.Equal(a.Watched, b.Watched)
}

// listen follows the back end's events, through restarts, until the result is called.
func (w *watcher) listen(found *survey.Survey) (unlisten func()) {
	source, ok := drivers.As[drivers.Watcher](found.Endpoint.Backend.Driver)
	if !ok {
		return func() {}
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.tasks.Go(func() {
		pace := &backoff.ExponentialBackOff{InitialInterval: gather, Multiplier: 2, MaxInterval: 5 * time.Second}
		for ctx.Err() == nil {
			began := time.Now()
			_ = source.Watch(ctx, found.Watched, w.announce) // The next pass reports a back end that is down.
			backend.Nudge(w.due)
			if time.Since(began) > pace.MaxInterval {
				pace.Reset()
			}
			_ = backend.Pause(ctx, pace.NextBackOff())
		}
	})
	return cancel
}

// announce takes an event. An event on a held sandbox does not wait for a pass.
func (w *watcher) announce(changed drivers.Ref) {
	w.runner.Waker.Wake(changed)
	backend.Nudge(w.due)
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, held := w.held[changed.Name]; held {
		w.holds.Add(changed.Name)
	}
}
