package reconcile

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Suspend stops the sandboxes in scope, except where the files declare them Running.
func (r *Reconciler) Suspend(ctx context.Context, desired schema.Desired, scope Scope) (*Report, error) {
	return r.command(ctx, desired, scope, func(f *rules.Facts) *rules.Plan { return rules.ForSuspend(f, r.commandRequest()) })
}

// ResumeRequest asks for sandboxes to be started.
type ResumeRequest struct {
	Scope
	// KeepReleased refuses a sandbox that has a Released hold, instead of closing that hold.
	KeepReleased bool
	// HoldID, if set, closes only that hold, and starts only the sandboxes that were running when
	// it was placed. A scope that chooses no sandboxes then means all sandboxes that have the hold.
	HoldID string
}

// Resume closes the Released holds of the sandboxes in scope and starts them. It refuses
// one that is held, that has expired, or that the files declare Suspended.
func (r *Reconciler) Resume(ctx context.Context, desired schema.Desired, req ResumeRequest) (*Report, error) {
	if req.HoldID != "" {
		return conclude(r.undo(ctx, desired, req))
	}
	return r.command(ctx, desired, req.Scope, func(f *rules.Facts) *rules.Plan {
		return rules.ForResume(f, r.commandRequest(), req.KeepReleased)
	})
}

// DeleteRequest names one sandbox to delete.
type DeleteRequest struct {
	Name string
	// NativeID, if set, refuses any other sandbox of that name.
	NativeID string
}

// Delete removes a sandbox and its own storage. It works on a held one, and keeps the hold.
func (r *Reconciler) Delete(ctx context.Context, desired schema.Desired, req DeleteRequest) (*Report, error) {
	isGroup := slices.ContainsFunc(desired.Sandboxes, func(s schema.Sandbox) bool { return s.Key == req.Name && s.Match != nil })
	notAGroup := report.Problemf(CodeInvalid, "%s is a group; delete its members one at a time, by address", req.Name)
	if isGroup && !r.bounds.Confines() {
		return conclude(Failed(notAGroup))
	}
	return r.command(ctx, desired, Scope{Names: []string{req.Name}}, func(f *rules.Facts) *rules.Plan {
		if isGroup { // Within bounds, the caller may learn of a group only once a member is found there.
			return rules.Leave(f, r.commandRequest(), notAGroup)
		}
		return rules.ForDelete(f, r.commandRequest(), req.NativeID)
	})
}

// StatusRequest says which sandboxes to report on.
type StatusRequest struct {
	Scope
	// Held reports only the sandboxes that have an Active hold. It also looks at the targets where
	// the state has such a hold.
	Held bool
	// OpenHolds is like Held, but also reports the sandboxes that have a Released hold.
	OpenHolds bool
	// All adds the sandboxes that are neither declared nor held.
	All bool
	// Check makes it a problem that a hold's stop or marker is not confirmed.
	Check bool
}

// Status reports what is wanted and what is seen. It writes nothing.
func (r *Reconciler) Status(ctx context.Context, desired schema.Desired, req StatusRequest) (*Report, error) {
	scope := req.internal()
	scope.Everything, scope.Discover, scope.Strict = req.All, true, req.Check
	byHolds := req.Held || req.OpenHolds
	counts := func(h schema.Hold) bool { return h.State == schema.Active || h.State == schema.Released && !req.Held }
	if byHolds {
		scope.Recall = counts
	}
	files := rules.Files{Broken: desired.Err != nil}
	var looked atomic.Bool
	all := r.surveyor().Each(ctx, desired, scope, func(found *survey.Survey) *Report {
		looked.Store(true)
		b := batch.Plan(ctx, found, found.Selected(), func(f *rules.Facts) *rules.Plan { return rules.ForStatus(f, r.request(), files) })
		if byHolds {
			b = b.Only(func(p *rules.Plan) bool {
				return slices.ContainsFunc(p.Facts.Holds, func(r schema.Record) bool { return counts(r.Hold) })
			})
			b.Survey.Notices = slices.DeleteFunc(b.Survey.Notices, func(p Problem) bool { return p.Severity == Warning })
		}
		describe := (*rules.Plan).Forecast
		if req.Check {
			describe = func(p *rules.Plan) *Report { return p.Report(p.Untouched()) }
		}
		seen := withEnforcement(ctx, b, b.Report(describe))
		if len(scope.Names) == 0 && scope.PID == 0 {
			seen.Searched = found.Search()
		}
		return seen
	})
	if !looked.Load() && desired.Err == nil && all.Err() == nil {
		code := CodeNotice
		if req.Check || req.Namespace != "" { // Run in the wrong folder, a check or a search must fail, and not say that all is well.
			code = CodeNotFound
		}
		all = report.Merge(all, problem(code, "no target was looked at, since there are no files and the state database remembers none; pass -f or --target"))
	}
	return conclude(r.validate(desired), all)
}

func (r *Reconciler) commandRequest() rules.Request {
	request := r.request()
	request.Explicit, request.Why = true, "asked for"
	return request
}

// command plans and makes the changes that a command asks for. It refuses to run while the files
// are broken, because they might forbid the command. Having no files at all is fine.
func (r *Reconciler) command(ctx context.Context, desired schema.Desired, scope Scope, planner rules.Planner) (*Report, error) {
	if desired.Err != nil {
		return conclude(Failed(r.filesError(desired)))
	}
	return conclude(r.eachChosen(ctx, desired, scope.internal(), func(found *survey.Survey, chosen []*rules.Facts) *Report {
		// A sandbox that shares a hold with a chosen one gets a hold of its own in the same commit.
		return r.runCommand(ctx, batch.Plan(ctx, found, slices.Concat(chosen, found.Affected()), func(f *rules.Facts) *rules.Plan {
			if f.Selected {
				return planner(f)
			}
			return rules.Decide(f, r.request())
		}))
	}))
}

func (r *Reconciler) runCommand(ctx context.Context, b batch.Batch) *Report {
	if closesHold(b) {
		return withEnforcement(ctx, b, r.runAndTidy(ctx, b, commandTidying))
	}
	return withEnforcement(ctx, b, r.run(ctx, b))
}

// withEnforcement adds to a batch's report whether a guard keeps its held sandboxes down.
func withEnforcement(ctx context.Context, b batch.Batch, done *Report) *Report {
	new(backend.GuardCheck).Label(ctx, b.Survey.Endpoint.Backend, done.Sandboxes)
	return done
}

// eachChosen surveys the scope, and calls do with the chosen sandboxes of each endpoint. It is an
// error if the scope has no way to choose sandboxes, or if it finds none.
func (r *Reconciler) eachChosen(ctx context.Context, desired schema.Desired, scope survey.Scope, do func(*survey.Survey, []*rules.Facts) *Report) *Report {
	switch selects := scope.Labels != nil || scope.Match != nil || scope.Everything || scope.PID != 0; {
	case len(scope.Names) == 0 && !selects:
		return problem(CodeInvalid, "no sandbox was named; give a NAME, or choose sandboxes with a flag such as -l")
	case scope.Match != nil && scope.Match.Empty():
		return problem(CodeInvalid, "a match needs an image or a label")
	case scope.Match != nil && scope.Match.Except != nil && !soundException(*scope.Match.Except):
		return problem(CodeInvalid, "an exception needs an image or a label, and takes no namespace and no exception of its own")
	}
	scope.OnlyChosen = true
	var matched atomic.Bool
	all := r.surveyor().Each(ctx, desired, scope, func(found *survey.Survey) *Report {
		chosen := found.Selected()
		matched.CompareAndSwap(false, len(chosen) > 0)
		done := do(found, chosen)
		if len(scope.Names) == 0 && scope.PID == 0 {
			done.Searched = found.Search()
		}
		return done
	})
	if !matched.Load() && all.Err() == nil {
		none := problem(CodeNotFound, "no sandbox matches%s, so nothing was done", where(all))
		return report.Merge(none, &Report{Problems: all.Problems, Searched: all.Searched})
	}
	return all
}

// where returns " in PLACES", to end a message which says that nothing was found.
func where(searched *Report) string {
	if len(searched.Searched) == 0 {
		return ""
	}
	return " in " + searched.Where()
}

func soundException(m schema.Match) bool { return !m.Empty() && m.Namespace == "" && m.Except == nil }
