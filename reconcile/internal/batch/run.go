package batch

import (
	"context"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/transition"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Runner carries batches out.
type Runner struct {
	Transitions transition.Config
	// Parallelism bounds the transitions on one endpoint, apart from those of held
	// sandboxes. Zero allows 32 stops or 8 starts.
	Parallelism int
	// Waker, if set, already receives the engine's events. Otherwise each run subscribes to them itself.
	Waker *backend.Waker
	// Witness, if set, is called with each batch once its holds are on disk. The function that it
	// returns is called with the batch's report. Neither call may block.
	Witness func(context.Context, Batch) (ended func(*report.Report))
}

// Run carries a batch out. If the engine must first permit the batch's releases, the batch's other
// holds are enforced without waiting for the answers (promise 8).
func (r Runner) Run(ctx context.Context, b Batch) *report.Report {
	asks := func(p *rules.Plan) bool { return len(p.Releases()) > 0 }
	if !backend.Can[drivers.Authorizer](b.Survey.Endpoint.Backend) || !slices.ContainsFunc(b.Plans, asks) {
		return r.run(ctx, b)
	}
	goesAhead := func(p *rules.Plan) bool { return p.Enforces() && !asks(p) }
	enforced := make(chan *report.Report, 1)
	go func() { enforced <- r.run(ctx, b.With(b.Only(goesAhead).Plans...)) }()
	rest := r.run(ctx, b.Only(func(p *rules.Plan) bool { return !goesAhead(p) }))
	return report.Merge(rest, <-enforced)
}

// run commits the batch's holds, and then runs its transitions. So a hold is on disk before
// its stop is requested (promise 2).
func (r Runner) run(ctx context.Context, b Batch) *report.Report {
	b, unlogged := r.permitReleases(ctx, b)
	b = b.signed(ctx)
	uncommitted := r.Commit(ctx, b)
	if uncommitted != nil {
		b = b.Restrict((*rules.Plan).RecordedHoldsOnly)
	}
	ended := func(*report.Report) {}
	if r.Witness != nil {
		ended = r.Witness(ctx, b)
	}
	results, evidence := r.runTransitions(ctx, b)
	if uncommitted == nil && ctx.Err() == nil {
		uncommitted = r.Adopt(ctx, b)
	}
	done := b.Report(func(p *rules.Plan) *report.Report {
		if result, ran := results[p]; ran {
			return p.Report(result)
		}
		return p.Report(p.Untouched())
	})
	ended(done)
	done = report.Merge(done, evidence)
	if ctx.Err() != nil && slices.ContainsFunc(done.Changes, func(c report.Change) bool { return c.Outcome == schema.Skipped }) {
		return report.Merge(done, report.Failed(report.Problemf(report.CodeFailed,
			"some changes on target %s were not begun: %v", b.Survey.Endpoint.Target(), context.Cause(ctx))))
	}
	return report.Merge(done, report.Failed(unlogged), report.Failed(uncommitted))
}

// signed adds the engine's own name for the caller to the holds that the batch records. This
// happens now, and not during planning, because one person may apply a plan that another saved.
func (b Batch) signed(ctx context.Context) Batch {
	records := func(p *rules.Plan) bool {
		_, found := rules.Find(p.Steps, rules.Record)
		return found
	}
	if !slices.ContainsFunc(b.Plans, func(p *rules.Plan) bool { return records(p) && p.Facts.Seen.Phase != schema.Unknown }) {
		return b
	}
	caller := b.Survey.Endpoint.Backend.Caller(ctx)
	if caller == "" {
		return b
	}
	return b.Restrict(func(p *rules.Plan) *rules.Plan { return p.SignedBy(caller) })
}
