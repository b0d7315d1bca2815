// Package transition carries out one sandbox's plan. It takes the sandbox's lock, looks,
// and asks the rules again before each step. It takes only the steps that were approved or
// that enforce a hold, and has no rule of its own.
package transition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/evidence"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// maxAttempts is how often a step is tried on a sandbox that keeps changing under it.
const maxAttempts = 8

// errChanged ends an attempt whose facts are out of date. Like [drivers.ErrStale], it
// makes the transition look and decide again.
var errChanged = errors.New("it keeps changing, or something keeps starting it again")

// Config is what every transition of a run works with.
type Config struct {
	Journal *journal.Journal
	// Progress hears of each step as it begins and as it ends.
	Progress                   func(report.Change)
	StopTimeout, ResumeTimeout time.Duration
	// Evidence is where a hold saves what its stop destroys.
	Evidence *evidence.Locker
}

// Transition is the work on one sandbox.
type Transition struct {
	config  Config
	backend *backend.Backend
	waker   *backend.Waker
	request rules.Request
	// facts is the sandbox as last seen.
	facts rules.Facts

	// steps begins as a copy of the approved steps. Each gets its outcome as it ends.
	steps    []rules.Step
	problems []report.Problem
	stopErr  error
	marked   bool
	capture  *evidence.Capture
	// others are the changes to sandboxes that the engine started along with this one.
	others   []report.Change
	attempts map[attemptKey]int
	// ownIntents are the serials of the intents that this transition has worked on.
	ownIntents []int64
	// switchedOff has an event for each revival that this transition has switched off. logRevivals writes them.
	switchedOff []schema.Event
}

// attemptKey tells a hold's stop from an ordinary one, since a transition may need both.
type attemptKey struct {
	verb     rules.Verb
	enforces bool
}

// New returns the transition for a plan whose holds are in the state already.
func New(config Config, b *backend.Backend, waker *backend.Waker, plan *rules.Plan) *Transition {
	start := plan.Untouched()
	t := &Transition{
		config: config, backend: b, waker: waker, request: plan.Request,
		facts: start.Facts, steps: start.Steps, problems: start.Problems, attempts: map[attemptKey]int{},
	}
	t.request.Holds = nil // They are among the facts now.
	t.facts.Stored = slices.Concat(t.facts.Stored, t.facts.Holds)
	t.facts.SeenTooEarly = t.facts.Held() && len(t.steps) > 0
	return t
}

// Forbid reports a problem, which keeps the transition from starting its sandbox.
func (t *Transition) Forbid(cause error) { t.note(cause) }

// Finish takes all remaining steps, and returns the result. If links has an entry for the sandbox's
// native ID, that entry replaces the plan's links.
func (t *Transition) Finish(ctx context.Context, links map[string]rules.Links) rules.Result {
	if newer, read := links[t.facts.Seen.NativeID]; read {
		t.facts.Links = newer
	}
	t.facts.Links = t.facts.Links.Clone()
	t.Mark(ctx)
	if ctx.Err() == nil {
		t.run(ctx)
	}
	t.logRevivals(ctx)
	for _, step := range t.pending() {
		if step.Verb == rules.Record {
			t.finish(step, schema.Done)
		} else {
			t.finish(step, schema.Skipped)
		}
	}
	return rules.Result{Facts: t.facts, Steps: t.steps, Others: t.others, Problems: t.problems, StopErr: t.stopErr}
}

func (t *Transition) run(ctx context.Context) {
	if len(t.pending())+len(t.facts.Intents) == 0 && !t.facts.SeenTooEarly {
		return
	}
	if !t.facts.Held() && t.facts.Seen.Phase == schema.Unknown && t.backend.Unresponsive() {
		t.note(report.Problemf(report.CodeUnreachable, "not tried: its target has stopped answering"))
		return
	}
	lock, locked := t.lock(ctx)
	if !locked {
		return
	}
	defer lock.Unlock()

	err := t.refresh(ctx)
	if err != nil && !t.facts.Held() {
		t.note(err)
		return
	}
	t.takeSteps(ctx, func(rules.Step) bool { return true })
	t.note(t.settleLeftovers(ctx))
	t.catchUp(ctx)
}

// takeSteps takes the first step that the rules give, and asks them again, until none is left.
func (t *Transition) takeSteps(ctx context.Context, chosen func(rules.Step) bool) {
	for ctx.Err() == nil {
		plan, dropped := t.recheck(t.pending()...)
		for _, gone := range dropped {
			t.finish(gone.Step, gone.Step.Outcome)
			t.note(gone.Cause)
		}
		next := slices.IndexFunc(plan.Steps, func(step rules.Step) bool {
			spent := t.attempts[attemptKey{step.Verb, step.Enforces}] == maxAttempts
			unsafe := step.Verb == rules.Start && rules.Trouble(t.problems) != nil
			return chosen(step) && !step.WritesMarker() && !spent && !unsafe
		})
		if next < 0 {
			return
		}
		t.attempt(ctx, plan.Steps[next])
	}
}

// recheck asks the rules what the latest facts call for.
func (t *Transition) recheck(approved ...rules.Step) (*rules.Plan, []rules.Dropped) {
	t.request.Now = t.config.Journal.Now()
	return rules.Recheck(&t.facts, t.request, approved)
}

// stillWanted returns errChanged unless the rules give this very step on the latest facts.
func (t *Transition) stillWanted(step rules.Step) error {
	plan, _ := t.recheck(step)
	if _, wanted := rules.Find(plan.Steps, step.Verb); !wanted {
		return errChanged
	}
	return nil
}

// attempt tries a step. It gives the step its outcome, unless the step is to be tried again.
func (t *Transition) attempt(ctx context.Context, step rules.Step) {
	key := attemptKey{step.Verb, step.Enforces}
	if t.attempts[key] == 0 {
		t.begun(step)
	}
	t.attempts[key]++
	var err error
	switch step.Verb {
	case rules.Disarm:
		err = t.disarm(ctx, step)
	case rules.Stop, rules.Freeze:
		err = t.unlessLeased(ctx, step, t.stop)
	case rules.Configure:
		err = t.configure(ctx, step)
	case rules.Start:
		err = t.start(ctx, step)
	case rules.Expire, rules.Delete:
		err = t.unlessLeased(ctx, step, t.delete)
	case rules.Record, rules.Mark:
	}
	outdated := errors.Is(err, errChanged) || errors.Is(err, drivers.ErrStale)
	if outdated && t.attempts[key] < maxAttempts {
		t.look(ctx)
		return
	}
	t.attempts[key] = maxAttempts
	t.conclude(step, err)
}

// conclude gives a step the outcome that its error stands for, and reports the error.
func (t *Transition) conclude(step rules.Step, err error) {
	problem, isProblem := errors.AsType[*report.Problem](err)
	switch {
	case err == nil:
		t.finish(step, schema.Done)
	case isProblem && problem.Severity == report.Refusal:
		t.finish(step, schema.Refused)
	case step.From != nil && t.facts.Intends(step.Action):
		t.finish(step, schema.Open)
	default:
		t.finish(step, schema.Errored)
	}
	switch {
	case err == nil:
	case step.Action == schema.ActionSuspend && t.facts.Held():
		t.stopErr = err // For a held sandbox, the report's verdict has this error.
	case isProblem:
		t.note(err)
	case step.From != nil && t.facts.Intends(step.Action):
		t.note(fmt.Errorf("%s not confirmed: %w; the next run will check how it ended", step.Action, err))
	default:
		t.note(fmt.Errorf("%s failed: %w", step.Action, err))
	}
}

// pending returns the steps that have no outcome yet.
func (t *Transition) pending() []rules.Step {
	return slices.DeleteFunc(slices.Clone(t.steps), func(s rules.Step) bool { return s.Outcome != "" })
}

// begun reports that a step has begun. If the plan did not list the step, begun inserts it before
// the pending steps.
func (t *Transition) begun(step rules.Step) {
	if pending := t.pending(); !slices.ContainsFunc(pending, step.Matches) {
		t.steps = slices.Insert(t.steps, len(t.steps)-len(pending), step)
	}
	t.config.Progress(step.Change)
}

func (t *Transition) finish(step rules.Step, outcome schema.Outcome) {
	step.Outcome = outcome
	if step.Verb == rules.Freeze && t.facts.Seen.Stopped() {
		step.To, step.Effect = new(schema.Suspended), "" // It stopped before it could be frozen.
	}
	i := slices.IndexFunc(t.steps, func(s rules.Step) bool { return s.Outcome == "" && s.Matches(step) })
	if i >= 0 {
		t.steps[i] = step
	} else {
		t.steps = append(t.steps, step)
	}
	t.config.Progress(step.Change)
}

func (t *Transition) note(err error) { t.problems = append(t.problems, t.facts.Problems(err)...) }
