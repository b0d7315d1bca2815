package reconcile

import (
	"context"
	"sync"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Apply makes the plan's changes, checking each again under its sandbox's lock. A plan
// can be applied once.
//
// When ctx ends nothing new begins, and what was under way stays in the state as an open
// intent, for a later run to settle.
func (r *Reconciler) Apply(ctx context.Context, plan *Plan) (*Report, error) {
	if plan.preview || plan.general == nil {
		return conclude(problem(CodeInvalid, "this plan is a preview of another time, or has been applied"))
	}
	if origin := r.config.Origin; origin.Commit == "" {
		origin.Commit = plan.origin.Commit
		r = r.As(origin)
	}
	reports := make([]*Report, len(plan.batches))
	var wg sync.WaitGroup
	for i, b := range plan.batches {
		wg.Go(func() { reports[i] = r.runAndTidy(ctx, b, applyTidying) })
	}
	wg.Wait()
	reports = append(reports, plan.general)
	plan.general = nil
	return conclude(reports...)
}

// Converge plans and applies without a pause in between. Each target goes ahead as soon as it is
// planned. With MaxChanges, only the holds go ahead. The other changes wait until all targets have
// been counted.
func (r *Reconciler) Converge(ctx context.Context, desired schema.Desired, opts Options) (*Report, error) {
	if !opts.At.IsZero() {
		return conclude(problem(CodeInvalid, "a preview of another time cannot be applied"))
	}
	if opts.MaxChanges == nil {
		return conclude(r.filesProblems(desired, opts), r.surveyor().Each(ctx, desired, opts.scope(), func(found *survey.Survey) *Report {
			b := r.planFiles(ctx, found, desired, opts).Compact()
			return report.Merge(r.runAndTidy(ctx, b, applyTidying), searchedNamespaces(found))
		}))
	}
	onlyEnforces := func(p *rules.Plan) bool { return p.Enforces() && p.Elective() == 0 }
	plan := r.collect(ctx, desired, opts.scope(), func(found *survey.Survey) (batch.Batch, *Report) {
		b := r.planFiles(ctx, found, desired, opts).Compact()
		later := b.Only(func(p *rules.Plan) bool { return !onlyEnforces(p) })
		// If a plan has other steps besides those of its hold, the hold is enforced now. Apply
		// reports the whole plan later.
		var headStart sync.WaitGroup
		defer headStart.Wait()
		headStart.Go(func() {
			r.run(ctx, b.With(later.Only((*rules.Plan).Enforces).Restrict((*rules.Plan).HoldsOnly).Plans...))
		})
		return later, report.Merge(r.run(ctx, b.With(b.Only(onlyEnforces).Plans...)), searchedNamespaces(found))
	})
	plan, _ = plan.finish(opts.MaxChanges, r.filesProblems(desired, opts)) // Apply reports the plan's problems.
	return r.Apply(ctx, plan)
}
