package reconcile

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sandhold/sandhold/drivers"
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

// briefing is what a watcher is to apply.
type briefing struct {
	site    *site
	desired schema.Desired
}

// watcher keeps one site reconciled. Full passes run one at a time and never wait for a
// job. An event on a held sandbox does not wait for a pass either.
type watcher struct {
	*Reconciler
	config *WatchConfig
	name   string
	ctx    context.Context
	stop   context.CancelFunc
	due    chan struct{}
	waker  *waker
	tasks  sync.WaitGroup
	// Holds have slots of their own, so that they never queue behind other work.
	holdSlots, otherSlots slots

	mu sync.Mutex
	briefing
	// queued ends when the files are edited, and with it the jobs that have not begun.
	queued  context.Context
	unqueue context.CancelFunc
	tracks  map[string]*track // by name on the back end
}

func (r *Reconciler) newWatcher(ctx context.Context, config *WatchConfig, name string) *watcher {
	w := &watcher{
		Reconciler: r, config: config, name: name, due: make(chan struct{}, 1), tracks: map[string]*track{},
		waker: &waker{start: func() {}, waiting: map[chan struct{}]string{}}, holdSlots: r.newSlots(), otherSlots: r.newSlots(),
	}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.queued, w.unqueue = context.WithCancel(w.ctx)
	return w
}

func (w *watcher) brief(b briefing, edited bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.briefing = b; edited || b.desired.Err != nil {
		w.unqueue()
		w.queued, w.unqueue = context.WithCancel(w.ctx)
		for _, t := range w.tracks {
			t.forgive()
		}
	}
	nudge(w.due)
}

func (w *watcher) current() (briefing, context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.briefing, w.queued
}

func (w *watcher) run() {
	defer w.config.Surveyed(w.name, nil)
	defer w.tasks.Wait()
	var listening *survey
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
		v := w.pass()
		took := time.Since(began)
		if v != nil && (listening == nil || listening.driver != v.driver || !slices.Equal(listening.sought(), v.sought())) {
			unlisten()
			listening, unlisten = v, w.listen(v)
		}
		alarm = time.After(w.rest(v, took))
		select {
		case <-w.ctx.Done():
		case <-time.After(max(gather, min(took, retry))):
		}
	}
}

// rest is how long until a pass is due even if nothing is announced. A resync comes as a briefing.
func (w *watcher) rest(v *survey, took time.Duration) time.Duration {
	if v == nil || v.unreachable != nil {
		return retry
	}
	rest := time.Duration(math.MaxInt64)
	if !can[drivers.Watcher](v.backend) {
		rest = min(rest, max(retry, took*pollRest))
	}
	// Count from before the pass, so that what fell due during it is not missed.
	now := w.Reconciler.config.Now().Add(-took)
	soonest := func(t time.Time) {
		if t.After(now) {
			rest = min(rest, t.Sub(now)-took+time.Millisecond)
		}
	}
	for _, entry := range v.entries {
		if soonest(entry.ShutdownTime); entry.Schedule != nil {
			soonest(entry.Schedule.Next(now))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.tracks {
		if t.waiting {
			rest = min(rest, time.Until(t.notBefore))
		}
	}
	return rest
}

// listen follows the back end's events, through restarts, until the result is called.
func (w *watcher) listen(v *survey) (unlisten func()) {
	source, ok := drivers.As[drivers.Watcher](v.driver)
	if !ok {
		return func() {}
	}
	ctx, cancel := context.WithCancel(w.ctx)
	names := v.sought()
	w.tasks.Go(func() {
		pause := &backoff.ExponentialBackOff{InitialInterval: gather, Multiplier: 2, MaxInterval: 5 * time.Second}
		for ctx.Err() == nil {
			began := time.Now()
			_ = source.Watch(ctx, names, w.announce) // The next pass reports a back end that is down.
			if nudge(w.due); time.Since(began) > pause.MaxInterval {
				pause.Reset()
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause.NextBackOff()):
			}
		}
	})
	return cancel
}

func (w *watcher) announce(changed drivers.Ref) {
	w.waker.wake(changed)
	nudge(w.due)
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.tracks[changed.Name]; t != nil && t.holdID != "" {
		w.recheck(changed.Name, t)
	}
}

// pass surveys the whole site and starts the jobs that it needs. It returns nil if the state cannot be read.
func (w *watcher) pass() *survey {
	b, queued := w.current()
	v, err := w.survey(w.ctx, b.site, Scope{Labels: w.config.Labels})
	if err != nil {
		w.config.Surveyed(w.name, Failed(err))
		return nil
	}
	p, unrecorded := w.decide(v, b.desired)
	if w.ctx.Err() != nil {
		return v
	}
	report := merge(p.report(forecast), Failed(unrecorded))
	report.Sandboxes = report.Sandboxes[:0]
	for _, d := range p.decisions {
		if d.selected || d.held() {
			report.Sandboxes = append(report.Sandboxes, d.status())
		}
	}
	w.launch(queued, p, true)
	w.config.Surveyed(w.name, v.verifyGuard(w.ctx, merge(report)))
	return v
}

// decide plans a survey with what the watcher remembers, and records its holds.
func (w *watcher) decide(v *survey, desired schema.Desired) (*part, error) {
	w.mu.Lock()
	for _, s := range v.subjects {
		s.wasDown = w.tracks[s.seen.Name].sawDown(s)
	}
	w.mu.Unlock()
	p := w.planFiles(w.ctx, v, desired, Options{HoldsDir: w.config.HoldsDir})
	p.rememberKeys = p.rememberKeys && len(v.asked) == 0
	unrecorded := w.commit(w.ctx, p)
	if unrecorded != nil {
		p.fallBack()
	}
	return p, unrecorded
}

// recheck looks at one held sandbox now or, if something else is at it, right after. The caller has the lock.
func (w *watcher) recheck(name string, t *track) {
	if t.again = true; t.checking || t.enforcing || w.ctx.Err() != nil {
		return
	}
	t.again, t.checking = false, true
	focus := *w.site
	focus.asked = []schema.Address{{Target: w.name, Name: name}}
	desired, queued, key := w.desired, w.queued, t.key
	w.tasks.Go(func() {
		focus.entries = slices.DeleteFunc(slices.Clone(focus.entries), func(e *schema.Sandbox) bool { return e.Match == nil && e.Key != key })
		if v, err := w.survey(w.ctx, &focus, Scope{}); err == nil {
			// The rest is the next pass's business, which knows the scope.
			v.subjects = slices.DeleteFunc(v.chosen(), func(s *subject) bool { return !s.held() })
			for _, s := range v.subjects {
				s.selected = false
			}
			p, _ := w.decide(v, desired)
			w.launch(queued, p, false)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if t.checking = false; t.again {
			w.recheck(name, t)
		}
	})
}
