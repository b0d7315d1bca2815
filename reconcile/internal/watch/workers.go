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

// If a sandbox keeps needing a change, the wait before each try doubles, between these bounds. The
// wait is reset once the sandbox has needed no change for twice longestBackoff.
const (
	shortestBackoff = time.Second
	longestBackoff  = 5 * time.Minute
)

// edition is one version of the files. When the files are edited, the edition ends. That resets the
// back-offs, and cancels the changes that have not begun.
type edition struct {
	ctx     context.Context
	end     context.CancelFunc
	backoff workqueue.TypedRateLimiter[effort]
	// lastTry is guarded by the watcher's mutex.
	lastTry map[effort]try
}

func newEdition(ctx context.Context) *edition {
	ctx, end := context.WithCancel(ctx)
	return &edition{ctx, end, workqueue.NewTypedItemExponentialFailureRateLimiter[effort](shortestBackoff, longestBackoff), map[effort]try{}}
}

// effort is the key of a back-off: a sandbox and a kind of change. Starts back off separately, so a
// sandbox that keeps crashing is still stopped or deleted on time. The stops at the end of a lease
// are separate too.
type effort struct {
	name           string
	starts, lapses bool
}

func effortOf(p *rules.Plan) effort { return effort{p.Facts.Seen.Name, p.Starts(), p.Lapses()} }

// try is how an effort last went, and when it may next be made.
type try struct {
	failed    bool
	notBefore time.Time
}

// heldSandbox is what a watcher remembers of a held sandbox.
type heldSandbox struct {
	// key is the sandbox's key in the files. disputed is set if the files conflict about the
	// sandbox, so that other entries may mean it too.
	key      string
	disputed bool
	// containedBy is the hold under which it has been seen stopped, if any.
	containedBy string
}

func (h heldSandbox) mayBe(entry *schema.Sandbox) bool { return h.disputed || entry.Key == h.key }

// serve runs work in a goroutine for each name in the queue. The queue never hands out a name while
// its work is running.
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
	known.key, known.disputed = f.Declared.Key, f.Conflict != nil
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
		return !first.Facts.Held() && !w.edition.lastTry[effortOf(first)].failed
	})
}

// enforce looks at one held sandbox, and does what its hold needs. A failure is tried
// again at an even pace: a hold's stop never backs off.
func (w *watcher) enforce(name string) {
	defer w.slotsOfHeld(name).TakeOne(w.ctx)()
	w.mu.Lock()
	job, known := w.assignment, w.held[name]
	w.mu.Unlock()
	found, _ := w.config.Surveyor.Survey(w.ctx, job.endpoint.Focus(name, known.mayBe), survey.Scope{Urgent: true, StateOptional: true})
	found.Facts = found.Selected()
	for _, f := range found.Facts {
		f.Selected = false // Only enforce the hold here. Other changes are left to a pass, which knows the scope.
	}
	b := batch.PlanHolds(w.ctx, found, found.Facts, w.planner(job.desired)).Only((*rules.Plan).Enforces)
	if len(b.Plans) == 0 {
		return
	}
	done := w.act(w.holdRunner, b.With(b.Plans...))
	for _, s := range done.Sandboxes {
		w.remember(&b.Plans[0].Facts, s.StopConfirmed || s.Frozen)
	}
	if slices.ContainsFunc(done.Changes, func(c report.Change) bool { return c.Violation }) {
		w.doubtGuard.Store(true) // A guard would have refused that start.
	}
	if slices.ContainsFunc(done.Changes, func(c report.Change) bool { return c.Outcome != schema.Done }) {
		w.holds.AddAfter(name, retry)
	} else {
		backend.Nudge(w.due)
	}
}

func (w *watcher) slotsOfHeld(name string) batch.Slots {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held[name].containedBy != "" {
		return w.escapeSlots
	}
	return w.holdSlots
}

// change carries out what the last pass planned for one sandbox, unless it has to back off.
func (w *watcher) change(name string) {
	b, edition, due := w.ready(name)
	if !due {
		return
	}
	release := w.slots.Take(edition.ctx, b.Plans[0])
	b, latest, due := w.ready(name) // The wait for the slot may have outlasted the plan.
	if !due || latest != edition || edition.ctx.Err() != nil {
		release()
		return
	}
	began := time.Now()
	failed := w.act(w.runner, b).Err() != nil
	release()
	if made := effortOf(b.Plans[0]); failed || !made.lapses {
		w.backOff(edition, made, began, failed)
	}
	w.awaitPass()
}

// ready returns the last pass's batch for a sandbox, and whether to carry it out now. One
// that is backing off is queued for when that ends.
func (w *watcher) ready(name string) (batch.Batch, *edition, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	b, planned := w.planned[name]
	if !planned {
		return b, w.edition, false
	}
	rest := time.Until(w.edition.lastTry[effortOf(b.Plans[0])].notBefore)
	if rest > 0 {
		w.changes.AddAfter(name, rest)
	}
	return b, w.edition, rest <= 0
}

// backOff delays the next try of the same effort. It does so after a success too, because the
// sandbox may soon need the same change again.
func (w *watcher) backOff(in *edition, made effort, began time.Time, failed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	this := try{failed, began.Add(in.backoff.When(made))}
	in.lastTry[made] = this
	time.AfterFunc(2*longestBackoff, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if in.lastTry[made] == this {
			in.backoff.Forget(made)
			delete(in.lastTry, made)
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

// awaitPass asks for a new pass and waits for it, so that no plan that was made before now is carried out.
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
