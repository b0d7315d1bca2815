package reconcile

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/schema"
)

// Apply makes the plan's changes, checking each again under its sandbox's lock. A plan
// can be applied once.
//
// When ctx ends nothing new begins, and what was under way stays in the state as an open
// intent, for a later run to settle.
func (r *Reconciler) Apply(ctx context.Context, plan *Plan) (*Report, error) {
	if plan.preview || plan.general == nil {
		return fail(problem(CodeInvalid, "this plan is a preview of another time, or has been applied"))
	}
	if origin := r.config.Origin; origin.Commit == "" {
		origin.Commit = plan.origin.Commit
		r = r.As(origin)
	}
	reports := make([]*Report, len(plan.parts))
	var wg sync.WaitGroup
	for i, p := range plan.parts {
		wg.Go(func() { reports[i] = r.execute(ctx, p) })
	}
	wg.Wait()
	reports, plan.general = append(reports, plan.general), nil
	return conclude(reports...)
}

// Converge plans and applies with no pause between. Each target goes ahead as soon as it
// is planned, though with MaxChanges only its holds do, and the rest waits for the count.
func (r *Reconciler) Converge(ctx context.Context, desired schema.Desired, opts Options) (*Report, error) {
	if !opts.At.IsZero() {
		return fail(problem(CodeInvalid, "a preview of another time cannot be applied"))
	}
	if opts.MaxChanges != nil {
		// Apply reports the plan's problems.
		plan, _ := r.plan(ctx, desired, opts, func(p *part) *Report { return r.execute(ctx, p.takeHolds()) })
		return r.Apply(ctx, plan)
	}
	report := r.eachSite(ctx, desired, Scope{Labels: opts.Labels, Targets: opts.Targets}, func(v *survey) *Report {
		return r.execute(ctx, r.planFiles(ctx, v, desired, opts).compact())
	})
	return conclude(Failed(desired.Err), report, selectorNotice(desired, opts))
}

// execute records a part's holds, then runs its jobs.
func (r *Reconciler) execute(ctx context.Context, p *part) *Report {
	return r.dispatch(ctx, p, r.commit(ctx, p))
}

// dispatch runs a part's jobs. If its holds could not be recorded, only the holds that
// were on record before are enforced.
func (r *Reconciler) dispatch(ctx context.Context, p *part, unrecorded error) *Report {
	if unrecorded != nil {
		p.fallBack()
	}
	waker := newWaker(ctx, p.backend, p.sought())
	defer waker.close()
	slots := r.newSlots()
	var wg sync.WaitGroup
	for _, d := range p.queue() {
		j := &job{Reconciler: r, decision: d, part: p, waker: waker}
		release, err := slots.take(ctx, d)
		if err != nil {
			j.skipRest()
			continue
		}
		wg.Go(func() {
			defer release()
			j.run(ctx)
		})
	}
	wg.Wait()

	report := p.report(result)
	if ctx.Err() != nil && slices.ContainsFunc(report.Changes, func(c Change) bool { return c.Outcome == schema.Skipped }) {
		unrecorded = problem(CodeFailed, "target %s: %v before every change had begun; run it again", p.target(), context.Cause(ctx))
	}
	return merge(report, Failed(unrecorded))
}

// fallBack replans a part whose holds are not on disk.
func (p *part) fallBack() {
	for i, d := range p.decisions {
		if len(d.steps) == 0 {
			continue
		}
		recorded := decide(d.before, order{now: d.order.now, explicit: d.order.explicit, grace: d.order.grace})
		recorded.steps = slices.DeleteFunc(recorded.steps, func(s step) bool { return !s.Enforces })
		recorded.settled, recorded.findings = d.settled, d.findings
		for _, s := range d.steps {
			if !s.precaution && !slices.ContainsFunc(recorded.steps, func(kept step) bool { return kept.verb == s.verb }) {
				s.Outcome = schema.Skipped
				recorded.settled = append(recorded.settled, s.Change)
			}
		}
		p.decisions[i] = recorded
	}
}

// queue returns the decisions that need a job: holds first, and starts last.
func (p *part) queue() []*decision {
	rank := func(d *decision) int {
		switch {
		case d.held():
			return 0
		case d.starts():
			return 2
		}
		return 1
	}
	queue := slices.DeleteFunc(slices.Clone(p.decisions), func(d *decision) bool {
		return len(d.steps) == 0 && (len(d.intents) == 0 || d.seen.Phase == schema.Unknown || d.refused)
	})
	slices.SortStableFunc(queue, func(a, b *decision) int { return cmp.Compare(rank(a), rank(b)) })
	return queue
}

func (d *decision) starts() bool {
	return slices.ContainsFunc(d.steps, func(s step) bool { return s.verb == start })
}

// slots bounds the jobs on one site.
type slots struct {
	free        *semaphore.Weighted
	startWeight int64
}

func (r *Reconciler) newSlots() slots {
	if n := r.config.Parallelism; n > 0 {
		return slots{semaphore.NewWeighted(int64(n)), 1}
	}
	return slots{semaphore.NewWeighted(32), 4}
}

func (s slots) take(ctx context.Context, d *decision) (release func(), err error) {
	weight := int64(1)
	if d.starts() {
		weight = s.startWeight
	}
	return func() { s.free.Release(weight) }, s.free.Acquire(ctx, weight)
}
