package rules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Dropped is an approved step that the rules no longer ask for. Step has its outcome. Cause says
// why it was dropped, unless its change has already happened or is no longer needed.
type Dropped struct {
	Step  Step
	Cause error
}

// Recheck decides again on newer facts. The plan keeps the steps that were approved and
// those that enforce a hold, and no others.
func Recheck(f *Facts, r Request, approved []Step) (*Plan, []Dropped) {
	_, r.joinStart = Find(approved, Start)
	p := Decide(f, r)
	wanted := p.Steps
	p.Steps = nil
	for _, step := range wanted {
		i := slices.IndexFunc(approved, func(a Step) bool { return a.Matches(step) && !a.Enforces && !f.replaced(a) })
		switch {
		case step.Enforces || step.Verb == Record: // Only the request can ask to record a hold, so that counts as approved.
			p.Steps = append(p.Steps, step)
		case i >= 0:
			command := step.Command // A saved plan's row has no command, so keep the fresh one.
			step.Change = approved[i].Change
			step.Command = command
			p.Steps = append(p.Steps, step)
		}
	}
	var dropped []Dropped
	for _, step := range approved {
		if !slices.ContainsFunc(p.Steps, step.Matches) {
			gone := Dropped{Step: step}
			gone.Step.Outcome, gone.Cause = p.explain(step)
			dropped = append(dropped, gone)
		}
	}
	return p, dropped
}

// Matches reports whether two steps are the same row of a plan. A stop and a freeze count as the same row.
func (s Step) Matches(other Step) bool {
	return s.Action == other.Action && (s.Action != schema.ActionUpdate || s.Verb == other.Verb || s.Verb == 0)
}

// Reached reports whether the sandbox is in the phase that the step leads to.
func (s Step) Reached(sb drivers.Sandbox) bool {
	frozen := s.Verb == Freeze && sb.Frozen()
	return frozen || Judge(schema.Event{Action: s.Action}, sb) == schema.Done
}

// NeedsMarker reports whether the step must not be taken while the marker cannot be read,
// since a hold in the marker would forbid it.
func (s Step) NeedsMarker(sb drivers.Sandbox) bool {
	killsFrozen := s.Verb == Stop && !s.Enforces && sb.Phase == schema.Paused
	return killsFrozen || s.Verb == Start || s.Verb == Expire
}

// replaced reports whether the step was planned for an earlier sandbox of this name.
func (f *Facts) replaced(step Step) bool {
	there := f.Seen.Phase != schema.Missing && f.Seen.Phase != schema.Unknown
	return there && !f.Creatable && step.NativeID != "" && step.NativeID != f.Seen.NativeID
}

// pastTense words a refusal, as in "not resumed".
var pastTense = map[schema.Action]string{
	schema.ActionSuspend: "suspended", schema.ActionResume: "resumed", schema.ActionDelete: "deleted", schema.ActionUpdate: "updated",
}

// explain puts into words why Decide did not give a step. It decides nothing.
func (p *Plan) explain(step Step) (schema.Outcome, error) {
	f := &p.Facts
	refuse := func(code report.Code, holdID, format string, args ...any) (schema.Outcome, error) {
		return schema.Refused, report.Problemf(code, "not %s: %s", pastTense[step.Action], fmt.Sprintf(format, args...)).About(holdID)
	}
	hold, held := ledger.First(f.Holds, schema.Active)
	switch {
	case step.Verb == Start && StartVeto(f.Holds) != nil:
		return schema.Refused, StartVeto(f.Holds)
	case step.Reached(f.Seen):
		return schema.Done, nil
	case step.Enforces && step.From != nil:
		return schema.Skipped, nil
	case f.Seen.Phase == schema.Unknown && step.Hold == nil && !step.Enforces:
		return schema.Errored, fmt.Errorf("%s failed: it is %s", step.Action, Describe(f.Seen))
	case f.replaced(step) && !step.Enforces:
		return refuse(report.CodeStale, "", "it was recreated after the plan was made")
	case step.From == nil && f.Seen.Revival == "" && f.drift().Summary == "" && f.Seen.Phase != schema.Unknown:
		return schema.Done, nil
	case step.From == nil, step.Verb == Stop && p.Request.Mode == schema.ModeRunning && f.Seen.Phase == schema.Running:
		return schema.Skipped, nil
	case p.calledOffByLease(step) != "":
		return schema.Skipped, report.Problemf(report.CodeNotice, "not %s: %s", pastTense[step.Action], p.calledOffByLease(step))
	case step.Verb == Expire && len(f.Holds) > 0:
		return refuse(report.CodeHeld, f.Holds[0].ID, "expiry never deletes a sandbox that has been held")
	case held && f.Seen.Phase == schema.Paused:
		return refuse(report.CodeHeld, hold.ID, "hold %s has frozen it, and a suspend would lose its memory", hold.ID)
	case Trouble(p.Problems) != nil:
		return schema.Refused, Trouble(p.Problems)
	case f.expired(p.Request.Now):
		return refuse(report.CodeStale, "", "it %s", f.expiry())
	}
	return refuse(report.CodeStale, "", "it has become %s since the plan was made; plan again", Describe(f.Seen))
}

// HoldsOnly returns a plan that places and enforces the holds, and refuses the other steps.
func (p *Plan) HoldsOnly() *Plan { return p.restrict(onlyActive(p.Request.Holds), schema.Refused) }

// RecordedHoldsOnly returns the plan to use when writing to the state has failed. It enforces only
// the holds that were on record before (promise 2), and skips the other steps.
func (p *Plan) RecordedHoldsOnly() *Plan { return p.restrict(nil, schema.Skipped) }

// WithoutReleases returns the plan to use when the engine does not permit the plan's releases. It
// only places and enforces holds.
func (p *Plan) WithoutReleases(cause error) *Plan {
	code, outcome := report.CodeFailed, schema.Skipped
	if errors.Is(cause, drivers.ErrForbidden) {
		code, outcome = report.CodeForbidden, schema.Refused
	}
	only := p.restrict(onlyActive(p.Request.Holds), outcome)
	for _, step := range p.Releases() {
		only.note(report.Problemf(code, "hold %s was not made %s, neither here nor on the engine: %v", step.Hold.ID, step.Hold.State, cause).About(step.Hold.ID))
	}
	return only
}

func (p *Plan) restrict(holds []schema.DeclaredHold, rest schema.Outcome) *Plan {
	r := p.Request
	only, _ := Recheck(p.Found, Request{Now: r.Now, Actor: r.Actor, Explicit: r.Explicit, Grace: r.Grace, NoEvidence: r.NoEvidence, Holds: holds}, nil)
	only.Problems, only.Settled = slices.Clone(p.Problems), slices.Clone(p.Settled)
	for _, step := range p.Steps {
		if !slices.ContainsFunc(only.Steps, step.Matches) {
			step.Outcome = rest
			only.Settled = append(only.Settled, step.Change)
		}
	}
	return only
}
