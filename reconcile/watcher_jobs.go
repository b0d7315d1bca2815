package reconcile

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// A sandbox that keeps needing a change waits twice as long for each, between these
// bounds, and starts afresh once it has needed none for twice the longest.
const (
	shortestBackoff = time.Second
	longestBackoff  = 5 * time.Minute
)

// track is what a watcher remembers of one sandbox.
type track struct {
	// key is that of its entry in the files.
	key string
	// holdID is its Active hold, and down whether it has been seen stopped under that.
	holdID string
	down   bool
	// changing and enforcing mark a job under way. A hold's may run beside the other kind.
	changing, enforcing bool
	// checking marks a recheck under way, and again that another is owed.
	checking, again bool

	backoff *backoff.ExponentialBackOff
	// notBefore holds back the next job, and waiting says that one is wanted.
	notBefore time.Time
	waiting   bool
}

func (t *track) forgive() { t.backoff, t.notBefore = nil, time.Time{} }

func (t *track) sawDown(s *subject) bool {
	return t != nil && t.down && slices.ContainsFunc(s.holds, func(r schema.Record) bool { return r.State == schema.Active && r.ID == t.holdID })
}

// note remembers what was seen of a sandbox's hold.
func (t *track) note(s *subject) {
	t.key = s.declared.Key
	hold, held := ledger.First(s.holds, schema.Active)
	switch {
	case !held:
		t.holdID, t.down = "", false
	case !t.sawDown(s):
		t.holdID, t.down = hold.ID, s.stopConfirmed() || s.seen.Phase == schema.Paused && (s.wantsFreeze() || s.unstoppable() != "")
	}
}

// admits reports whether a job may start now, and counts it if so.
func (t *track) admits(d *decision, now time.Time) bool {
	records := slices.ContainsFunc(d.steps, func(s step) bool { return s.verb == record })
	switch {
	case t.enforcing, t.changing && (!d.held() || len(d.steps) == 0):
		return false
	case d.held() && len(d.steps) > 0:
		// Only a failure is paced, and that evenly: a hold's stop never backs off.
		t.waiting = t.backoff == nil && now.Before(t.notBefore) && !records && !d.escapes()
		t.enforcing = !t.waiting
		return t.enforcing
	case now.Before(t.notBefore) && !records:
		t.waiting = true
		return false
	}
	if t.backoff == nil || now.Sub(t.notBefore) > 2*longestBackoff {
		t.backoff = &backoff.ExponentialBackOff{InitialInterval: shortestBackoff, Multiplier: 2, MaxInterval: longestBackoff}
	}
	t.notBefore, t.changing = now.Add(t.backoff.NextBackOff()), true
	return true
}

// escapes reports whether the decision is about a new violation.
func (d *decision) escapes() bool {
	return !d.intends(schema.ActionSuspend) && d.last == schema.ActionSuspend &&
		slices.ContainsFunc(d.steps, func(s step) bool { return s.Violation })
}

// launch starts the jobs that a part needs and may have. A whole part also ends the tracks
// that no longer say anything, so that memory does not grow with the names that come and go.
func (w *watcher) launch(queued context.Context, p *part, whole bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	trackOf := func(d *decision) *track {
		if w.tracks[d.seen.Name] == nil {
			w.tracks[d.seen.Name] = &track{}
		}
		return w.tracks[d.seen.Name]
	}
	present := map[string]bool{}
	for _, d := range p.decisions {
		if d.held() || w.tracks[d.seen.Name] != nil {
			trackOf(d).note(&d.subject)
			trackOf(d).waiting, present[d.seen.Name] = false, true
		}
	}
	if whole && p.unreachable == nil {
		maps.DeleteFunc(w.tracks, func(name string, t *track) bool {
			idle := !t.changing && !t.enforcing && !t.checking
			return idle && (!present[name] || t.holdID == "" && now.Sub(t.notBefore) > 2*longestBackoff)
		})
	}
	for _, d := range p.queue() {
		switch t := trackOf(d); {
		case t.admits(d, now):
			// The job gets a part of its own, so that the pass's memory can go.
			own := &part{survey: &survey{site: p.site}, decisions: []*decision{d}}
			enforcing := d.held() && len(d.steps) > 0
			w.tasks.Go(func() { w.work(queued, own, t, enforcing) })
		case t.enforcing:
			t.again = true
		}
	}
}

func (w *watcher) work(queued context.Context, p *part, t *track, enforcing bool) {
	d := p.decisions[0]
	name, slots := d.seen.Name, w.otherSlots
	if enforcing {
		queued, slots = w.ctx, w.holdSlots
	}
	var failed bool
	if release, err := slots.take(queued, d); err == nil {
		(&job{Reconciler: w.Reconciler, decision: d, part: p, waker: w.waker}).run(w.ctx)
		release()
		report := merge(p.report(result))
		if failed = report.Err() != nil; w.ctx.Err() == nil {
			w.config.Acted(report)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	t.note(&d.subject)
	switch {
	case enforcing:
		t.enforcing = false
		if t.forgive(); failed && !d.stopConfirmed() || slices.ContainsFunc(d.steps, func(s step) bool { return s.Outcome != schema.Done }) {
			t.notBefore = time.Now().Add(retry)
		}
		if t.again {
			w.recheck(name, t)
		}
	case !failed && len(d.steps) > 0 && !d.starts(): // A start has yet to prove that it lasts.
		t.changing, t.backoff, t.notBefore = false, nil, time.Time{}
	default:
		t.changing = false
	}
	nudge(w.due)
}
