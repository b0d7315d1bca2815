package watch

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"k8s.io/client-go/util/workqueue"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/schema"
)

const (
	// gather is the least time between two full passes, so that a burst of events causes only one pass.
	gather = 100 * time.Millisecond
	// retry is the pause before a held sandbox or an unreachable target is tried again.
	retry = time.Second
	// An engine without events is polled. The pause is pollRest times as long as a pass takes.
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
	// runner is for changes. holdRunner is for holds, and does not wait for a locked state.
	runner, holdRunner batch.Runner
	ctx                context.Context
	stop               context.CancelFunc
	due                chan struct{}
	tasks              sync.WaitGroup
	// Holds have a queue and slots of their own, so that they never wait for other work.
	holds, changes workqueue.TypedDelayingInterface[string]
	slots          batch.Slots
	// holdSlots and escapeSlots exist only to keep a huge hold within the limit on open files. A
	// hold's first stop keeps its slot for a whole grace period. So sandboxes that have already
	// been seen stopped use escapeSlots, and the kill after a violation does not wait for first
	// stops.
	holdSlots, escapeSlots batch.Slots
	// Only passes use projects, so it needs no lock. Each pass leaves its batch in latest, for followPasses.
	projects projects
	latest   chan batch.Batch
	// doubtGuard asks for the guard to be verified again.
	doubtGuard atomic.Bool
	tidying    tidying

	mu         sync.Mutex
	assignment assignment
	edition    *edition
	// held has the held sandboxes. planned has the last pass's batch for each sandbox in the queue changes.
	held    map[string]heldSandbox
	planned map[string]batch.Batch
	// passed is closed at the end of the next pass to begin.
	passed chan struct{}
}

func newWatcher(ctx context.Context, config *Config, first assignment) *watcher {
	w := &watcher{
		config: config, id: first.endpoint.ID(), runner: config.Runner, due: make(chan struct{}, 1), slots: config.Runner.NewSlots(),
		holds: workqueue.NewTypedDelayingQueue[string](), changes: workqueue.NewTypedDelayingQueue[string](),
		held: map[string]heldSandbox{}, passed: make(chan struct{}), latest: make(chan batch.Batch, 1),
		holdSlots: batch.NewHoldSlots(), escapeSlots: batch.NewHoldSlots(),
	}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.runner.Waker = &backend.Waker{}
	impatient := *w.runner.Transitions.Journal
	impatient.Store = config.Surveyor.Store
	w.holdRunner = w.runner
	w.holdRunner.Transitions.Journal = &impatient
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
	w.tasks.Go(w.followPasses)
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
		b := w.pass()
		took := time.Since(began)
		if w.ctx.Err() == nil && !sameEvents(&b.Survey, listening) {
			unlisten()
			listening, unlisten = &b.Survey, w.listen(&b.Survey)
		}
		alarm = time.After(w.rest(b, took))
		_ = wait.For(w.ctx, max(gather, min(took, retry)))
	}
}

// pass surveys the whole endpoint, and queues its work.
func (w *watcher) pass() batch.Batch {
	w.mu.Lock()
	job, edition, passed := w.assignment, w.edition, w.passed
	w.passed = make(chan struct{})
	w.mu.Unlock()
	defer close(passed)

	found, _ := w.config.Surveyor.Survey(w.ctx, job.endpoint, survey.Scope{Labels: w.config.Scope.Labels, Namespace: w.config.Scope.Namespace, StateOptional: true})
	b := batch.Plan(w.ctx, found, found.Facts, w.planner(job.desired))
	b.RememberKeys = job.desired.Err == nil
	w.projects.note(b, time.Now())
	if found.Unreachable != nil {
		w.doubtGuard.Store(true) // An engine that was down may come back without its guard.
	}
	w.enqueue(b, edition)
	w.handOver(b)
	return b
}

// rest is how long until a pass is due even if nothing is announced.
func (w *watcher) rest(b batch.Batch, took time.Duration) time.Duration {
	found := &b.Survey
	if found.Unreachable != nil {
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
	for _, due := range b.Due {
		wakeAt(due.Time)
	}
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

// listen follows the engine's events until unlisten is called. It reopens the stream whenever it breaks.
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
			_ = source.Watch(ctx, found.Watched, w.announce) // The next pass reports an engine that is down.
			backend.Nudge(w.due)
			if time.Since(began) > pace.MaxInterval {
				pace.Reset()
			}
			_ = wait.For(ctx, pace.NextBackOff())
		}
	})
	return cancel
}

// announce handles an event from the engine. A held sandbox is queued at once, without waiting for a pass.
func (w *watcher) announce(changed drivers.Ref) {
	w.runner.Waker.Wake(changed)
	backend.Nudge(w.due)
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, held := w.held[changed.Name]; held {
		w.holds.Add(changed.Name)
	}
}
