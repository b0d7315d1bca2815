// Package lease takes, renews and ends leases. The rules say whether a lease is allowed, and
// a transition makes any start, so nothing here can start a held sandbox.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/notes"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

const (
	// atOnce is how many sandboxes have their notes read or written at once.
	atOnce = 8
	// longestPause is the longest time between two looks while a lease waits.
	longestPause = 200 * time.Millisecond
)

// Taker takes one request's leases.
type Taker struct {
	Terms Terms
	Files rules.Files
	// Request returns a request with the current time, which asks for no change yet.
	Request func() rules.Request
	Run     func(context.Context, batch.Batch) *report.Report
	// Patience bounds the wait for a stop to end and for a health check to pass.
	Patience time.Duration
}

func (t Taker) plan(f *rules.Facts) *rules.Plan {
	r := t.Request()
	r.Why = rules.DescribeLease(schema.Lease{Holder: t.Terms.Holder, Reason: t.Terms.Reason})
	return rules.ForLease(f, r, t.Files)
}

// taking is the work at one endpoint.
type taking struct {
	Taker
	found   *survey.Survey
	backend *backend.Backend
	linked  time.Time
	// parties has the parties that have not failed so far.
	parties []party
	// done is what the transitions did.
	done *report.Report

	mu     sync.Mutex
	failed map[*rules.Facts]*report.Report
}

// Take leases the chosen sandboxes and what they need, and waits until they run. If that was
// one sandbox and all went well, it also returns what a [Memory] needs to renew the lease.
func (t Taker) Take(ctx context.Context, found *survey.Survey, chosen []*rules.Facts) (*report.Report, *Grant) {
	w := &taking{Taker: t, found: found, backend: found.Endpoint.Backend, linked: time.Now(), done: &report.Report{}, failed: map[*rules.Facts]*report.Report{}}
	w.admit(ctx, chosen)
	w.bringUp(ctx)

	reports := append(slices.Collect(maps.Values(w.failed)), w.done, t.standing(w.members()))
	all := batch.Batch{Survey: *found}.Conclude(reports...)
	all.Problems = distinct(all.Problems)
	if len(chosen) != 1 || len(w.parties) != 1 || all.Err() != nil {
		return all, nil
	}
	return all, newGrant(t, found, w.parties[0])
}

// admit makes the parties of the sandboxes that may be leased.
func (w *taking) admit(ctx context.Context, chosen []*rules.Facts) {
	allowed := func(f *rules.Facts) bool {
		plan := w.plan(f)
		if plan.Refused {
			w.failed[f] = plan.Report(plan.Untouched())
		}
		return !plan.Refused
	}
	// The rules are asked twice: before the links are read, because most refusals do not need them,
	// and again afterwards.
	for _, p := range gather(ctx, w.found, slices.DeleteFunc(slices.Clone(chosen), func(f *rules.Facts) bool { return !allowed(f) })) {
		if !allowed(p.asked()) {
			continue
		}
		if w.Files.Broken && w.Terms.For == nil { // The error in the files may hide the sandbox's idleAfter.
			p.asked().Declared.IdleAfter = cmp.Or(p.asked().Declared.IdleAfter, fallbackLength)
		}
		warnings, err := p.admit(w.plan)
		if err == nil {
			p.length, err = w.Terms.length(p.asked())
		}
		if err != nil {
			w.fail(p.asked(), err)
			continue
		}
		w.parties, w.done.Problems = append(w.parties, p), append(w.done.Problems, warnings...)
	}
}

// bringUp stores the leases and starts the sandboxes. It returns once each party has failed, or is
// running under a lease that every later idle stop will see.
func (w *taking) bringUp(ctx context.Context) {
	deadline := time.Now().Add(w.Patience)
	pace := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 1.5, MaxInterval: longestPause}
	secured, started := false, false
	for len(w.parties) > 0 {
		if !secured || slices.ContainsFunc(w.parties, func(p party) bool { return p.halfSpent(w.Request().Now) }) {
			secured = w.secure(ctx)
		}
		awaited := "a stop that was under way to end"
		if secured {
			// This look must come after the notes were read. A stop removes its notice once it has
			// finished, so an earlier look could show a stopped sandbox as Running.
			w.each(w.members(), func(f *rules.Facts) error { return look(ctx, w.backend, f) })
			if !started && w.start(ctx) {
				started = true
				continue
			}
			w.each(w.members(), w.checkRunning)
			if !slices.ContainsFunc(w.parties, w.unhealthy) {
				return
			}
			awaited = "its health check to pass"
		}
		err := wait.For(ctx, pace.NextBackOff())
		if err == nil && time.Now().After(deadline) {
			err = fmt.Errorf("gave up after %s of waiting for %s", w.Patience, awaited)
		}
		if err != nil {
			w.giveUp(secured, err)
			return
		}
	}
}

// secure stores the leases, and then reads the notes. It reports whether every lease is live and no
// stop has left a notice. A stop that leaves its notice later will see the lease.
func (w *taking) secure(ctx context.Context) bool {
	now := w.Request().Now
	due := ends(w.parties, w.Terms, now)
	store := func(f *rules.Facts) error {
		if !w.Terms.Until.IsZero() && !w.Terms.Until.After(now) {
			return errors.New("the lease ended before the sandbox was running")
		} else if end, short := due[f]; short {
			if err := extend(ctx, w.backend, f, w.Terms, end, now); err != nil {
				return err
			}
		}
		return readNotes(ctx, w.backend, f)
	}
	// A watcher starts a sandbox as soon as it sees its lease, so what that sandbox needs must have a lease by then.
	stored := map[*rules.Facts]bool{}
	for {
		next := neededFirst(slices.DeleteFunc(w.members(), func(f *rules.Facts) bool { return stored[f] }))
		if len(next) == 0 {
			break
		}
		w.each(next, store)
		for _, f := range next {
			stored[f] = true
		}
	}
	return !slices.ContainsFunc(w.members(), w.insecure)
}

func (w *taking) insecure(f *rules.Facts) bool {
	now := w.Request().Now
	return f.Notes.Until(now).IsZero() || f.Notes.Stopping(now)
}

// start runs the transitions that the members need, and reports whether there were any.
func (w *taking) start(ctx context.Context) bool {
	var plans []*rules.Plan
	for _, f := range w.members() {
		if p := w.plan(f); len(p.Steps) > 0 {
			plans = append(plans, p)
		}
	}
	if len(plans) == 0 {
		return false
	}
	starting, started := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	for _, p := range w.parties {
		own := p.clone()
		renewing.Go(func() { w.keepAlive(starting, w.backend, own) })
	}
	done := w.Run(ctx, batch.Linked(w.found, plans, w.linked))
	started()
	renewing.Wait()
	w.done = report.Merge(w.done, &report.Report{Changes: done.Changes, Problems: done.Problems})
	for _, p := range plans {
		name := p.Facts.Name()
		if slices.ContainsFunc(done.Problems, func(problem report.Problem) bool { return problem.Name == name && problem.Severity != report.Warning }) {
			statuses := slices.DeleteFunc(slices.Clone(done.Sandboxes), func(s report.Status) bool { return s.Name != name })
			w.failed[p.Found] = &report.Report{Sandboxes: statuses}
		}
		p.Found.Intents = nil // The transition has settled them.
	}
	w.dropFailed()
	return true
}

// checkRunning fails unless the sandbox runs, may still be leased, and has a live lease.
func (w *taking) checkRunning(f *rules.Facts) error {
	switch plan := w.plan(f); {
	case plan.Refused:
		return rules.Trouble(plan.Problems)
	case f.Seen.Phase != schema.Running:
		return errors.New("it did not stay up, and is now " + rules.Describe(f.Seen))
	case w.insecure(f):
		return errors.New("the lease ended before the sandbox was running")
	}
	return nil
}

func (w *taking) unhealthy(p party) bool { return w.Terms.Wake && !healthy(p.asked().Seen) }

func healthy(sb drivers.Sandbox) bool {
	return sb.Health == drivers.HealthUnchecked || sb.Health == drivers.HealthPassing
}

// giveUp fails the parties that are still being waited for.
func (w *taking) giveUp(secured bool, cause error) {
	for _, p := range w.parties {
		if !secured || w.unhealthy(p) {
			w.fail(p.asked(), cause)
		}
	}
	w.dropFailed()
}

// members returns each member of the parties once.
func (w *taking) members() (all []*rules.Facts) {
	listed := map[*rules.Facts]bool{}
	for _, p := range w.parties {
		for _, f := range p.members {
			if !listed[f] {
				listed[f], all = true, append(all, f)
			}
		}
	}
	return all
}

// each calls do for the sandboxes concurrently. If do fails for a sandbox, each drops that sandbox's parties.
func (w *taking) each(sandboxes []*rules.Facts, do func(*rules.Facts) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, f := range sandboxes {
		group.Go(func() error {
			if err := do(f); err != nil {
				w.fail(f, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	w.dropFailed()
}

func (w *taking) fail(f *rules.Facts, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failed[f] = rules.Leave(f, w.Request(), cause).Forecast()
}

// dropFailed ends the parties that have a member which has failed.
func (w *taking) dropFailed() {
	w.parties = slices.DeleteFunc(w.parties, func(p party) bool {
		i := slices.IndexFunc(p.members, func(f *rules.Facts) bool { return w.failed[f] != nil })
		if i > 0 {
			w.fail(p.asked(), report.Problemf(report.CodeNotice, "it needs %s, which could not be leased", p.members[i].Name()))
		}
		return i >= 0
	})
}

// standing returns the report on sandboxes that are running under their leases.
func (t Taker) standing(sandboxes []*rules.Facts) *report.Report {
	var reports []*report.Report
	for _, f := range sandboxes {
		p := t.plan(f)
		reports = append(reports, &report.Report{Sandboxes: []report.Status{p.Status(f)}, Problems: p.Problems})
	}
	return report.Merge(reports...)
}

// End removes the chosen sandboxes' leases. It stops nothing: that is for apply or watch.
func (t Taker) End(ctx context.Context, found *survey.Survey, chosen []*rules.Facts) *report.Report {
	reports := make([]*report.Report, len(chosen))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, f := range chosen {
		group.Go(func() error {
			r := t.Request()
			plan := rules.ForLeaseEnd(f, r)
			if len(plan.Problems) == 0 {
				plan = rules.Leave(f, r, t.end(ctx, found.Endpoint.Backend, f, r.Now))
			}
			reports[i] = plan.Report(plan.Untouched())
			return nil
		})
	}
	_ = group.Wait()
	return batch.Batch{Survey: *found}.Conclude(reports...)
}

func (t Taker) end(ctx context.Context, b *backend.Backend, f *rules.Facts, now time.Time) error {
	if f.Notes.Until(now).IsZero() && len(f.Notes.Faults(now)) == 0 {
		return report.Problemf(report.CodeNotice, "it has no lease to end")
	} else if err := replace(ctx, b, f, notes.End(t.Terms.Holder, now), f.Notes.Endable(now)); err != nil {
		return fmt.Errorf("its lease could not be ended: %w", err)
	}
	return nil
}

// distinct removes repeated problems. A transition and the final plan may both give the same warning.
func distinct(problems []report.Problem) []report.Problem {
	said := map[report.Problem]bool{}
	return slices.DeleteFunc(problems, func(p report.Problem) bool {
		repeats := said[p]
		said[p] = true
		return repeats
	})
}
