// Package batch plans the sandboxes of one endpoint, and carries those plans out. It
// commits their holds to the state, and only then runs their transitions side by side.
package batch

import (
	"context"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Batch is the plans for one endpoint. It is a value: its methods return changed copies.
type Batch struct {
	// Survey is where the plans come from. Its facts have moved into them.
	Survey survey.Survey
	Plans  []*rules.Plan
	// Unchanged counts the sandboxes that are as the files ask.
	Unchanged int
	// Due lists the changes that will fall due later. It also covers the plans that Compact drops.
	Due []report.Due
	// RememberKeys makes Commit store the entries' keys. It is set when the files have no errors.
	RememberKeys bool

	// linked is when the links in the plans were read.
	linked time.Time
}

// Plan plans each of the sandboxes. A listing has neither all details of a sandbox, nor its links
// to others. Where those could change a plan, Plan reads them and plans that sandbox again.
func Plan(ctx context.Context, found *survey.Survey, sandboxes []*rules.Facts, planner rules.Planner) Batch {
	b := plan(ctx, found, sandboxes, planner, needsDetails)
	var linked []drivers.Sandbox
	for _, p := range b.Only((*rules.Plan).NeedsLinks).Plans {
		linked = append(linked, p.Facts.Seen)
	}
	b.linked = time.Now()
	links := found.Links(ctx, linked)
	for i, f := range sandboxes {
		if own, read := links[f.Seen.NativeID]; read {
			f.Links = own
			b.Plans[i] = planner(f)
		}
		b.Due = append(b.Due, b.Plans[i].Due()...)
	}
	return b
}

// PlanHolds is Plan for holds that are carried out at once. It does not read the links, because the
// runner will. Nor does it inspect a sandbox that is about to be stopped. The transition will do
// that, and one slow answer here would delay every marker.
func PlanHolds(ctx context.Context, found *survey.Survey, sandboxes []*rules.Facts, planner rules.Planner) Batch {
	return plan(ctx, found, sandboxes, planner, func(p *rules.Plan) bool {
		stop, stops := rules.Find(p.Steps, rules.Stop)
		return needsDetails(p) && (!stops || !stop.Enforces)
	})
}

// Linked returns a batch of plans whose facts already have their links, and notes when those were read.
func Linked(found *survey.Survey, plans []*rules.Plan, since time.Time) Batch {
	return Batch{Survey: *found, linked: since}.With(plans...)
}

// needsDetails reports whether what a listing leaves out could change the plan.
func needsDetails(p *rules.Plan) bool {
	return p.Facts.Held() || len(p.Steps) > 0 || p.NeedsTimes()
}

// plan plans each sandbox. If a sandbox's listing is partial and inspect says that this matters,
// plan inspects the sandbox and plans it again.
func plan(ctx context.Context, found *survey.Survey, sandboxes []*rules.Facts, planner rules.Planner, inspect func(*rules.Plan) bool) Batch {
	b := Batch{Survey: *found, Plans: make([]*rules.Plan, len(sandboxes))}
	b.Survey.Facts = nil
	var again []int
	var incomplete []*rules.Facts
	for i, f := range sandboxes {
		b.Plans[i] = planner(f)
		if f.Seen.Partial && inspect(b.Plans[i]) {
			again, incomplete = append(again, i), append(incomplete, f)
		}
	}
	found.Complete(ctx, incomplete)
	for _, i := range again {
		b.Plans[i] = planner(sandboxes[i])
	}
	return b
}

// Compact counts the sandboxes that are already as the files ask. It drops the plans that have
// nothing to do and nothing to report.
func (b Batch) Compact() Batch {
	for _, p := range b.Plans {
		quiet := len(p.Steps) == 0 && !slices.ContainsFunc(p.Facts.Holds, rules.IsOpen) && rules.Trouble(p.Problems) == nil
		if quiet && p.Request.Settings && p.Facts.InFiles() && p.Facts.Seen.Phase != schema.Unknown {
			b.Unchanged++
		}
	}
	return b.Only(func(p *rules.Plan) bool {
		return len(p.Steps)+len(p.Problems)+len(p.Facts.Holds)+len(p.Facts.Intents) > 0
	})
}

// Only returns the batch with the plans that keep accepts.
func (b Batch) Only(keep func(*rules.Plan) bool) Batch {
	b.Plans = slices.DeleteFunc(slices.Clone(b.Plans), func(p *rules.Plan) bool { return !keep(p) })
	return b
}

// With returns a batch for the same endpoint that has these plans, with nothing else to
// report and no keys to remember.
func (b Batch) With(plans ...*rules.Plan) Batch {
	b.Survey.Unreachable, b.Survey.Notices, b.Survey.Deployed = nil, nil, nil
	b.Survey.Denied = nil
	return Batch{Survey: b.Survey, Plans: plans, linked: b.linked}
}

// Restrict returns the batch with a narrower plan in place of each one that has steps.
func (b Batch) Restrict(narrow func(*rules.Plan) *rules.Plan) Batch {
	b.Plans = slices.Clone(b.Plans)
	for i, p := range b.Plans {
		if len(p.Steps) > 0 {
			b.Plans[i] = narrow(p)
		}
	}
	return b
}

// Forecast reports what the batch would do.
func (b Batch) Forecast() *report.Report { return b.Report((*rules.Plan).Forecast) }

// Report makes a report for each plan, and joins those reports with the survey's own problems.
func (b Batch) Report(of func(*rules.Plan) *report.Report) *report.Report {
	reports := make([]*report.Report, len(b.Plans))
	for i, p := range b.Plans {
		reports[i] = of(p)
	}
	return b.Conclude(reports...)
}

// Conclude joins the reports on the batch's sandboxes with the survey's own problems.
func (b Batch) Conclude(reports ...*report.Report) *report.Report {
	all := report.Merge(append([]*report.Report{{Unchanged: b.Unchanged, Problems: b.Survey.Notices}}, reports...)...)
	if denials := b.Survey.Denials(); len(denials) > 0 { // Report each forbidden namespace once, and not for each sandbox.
		all.Problems = slices.DeleteFunc(all.Problems, func(p report.Problem) bool {
			return p.Code == report.CodeUnreachable && b.Survey.Denied[string(b.Survey.Endpoint.Backend.Layout.Of(p.Address.Name))] != nil
		})
		all.Problems = append(all.Problems, denials...)
	}
	if cause := b.Survey.Unreachable; cause != nil { // Report the target once, and not for each sandbox.
		all.Problems = slices.DeleteFunc(all.Problems, func(p report.Problem) bool { return p.Code == report.CodeUnreachable })
		unreachable := report.Problemf(report.CodeUnreachable, "target %s cannot be observed: %v", b.Survey.Endpoint.Target(), cause)
		all.Problems = append(all.Problems, *unreachable)
	}
	return all
}
