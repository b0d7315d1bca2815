package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// job takes one sandbox's steps. Its holds are already in the state.
type job struct {
	*Reconciler
	*decision
	part  *part
	waker *waker
	// attempted are the intents that this job worked on, and so must not settle as leftovers.
	attempted []int64
	// disarmed is set once that has been tried.
	disarmed bool
	// overtaken is set once a hold has come in during this job's resume.
	overtaken bool
}

func (j *job) run(ctx context.Context) {
	defer j.skipRest()
	// A marker only grows, so it needs no lock, and other machines hear of a hold at once.
	if !j.recordHolds(ctx) {
		return
	}
	if !j.held() && j.seen.Phase == schema.Unknown && j.part.silences.Load() > inspections {
		j.report(problem(CodeUnreachable, "not tried: its target has stopped answering"))
		return
	}
	lock, ok := j.lock(ctx)
	if !ok {
		return
	}
	defer lock.Unlock()

	if err := j.refresh(ctx); err != nil && !j.held() {
		j.report(err)
		return
	}
	j.takeSteps(ctx, func(*step) bool { return true })
	j.report(j.settleLeftovers(ctx))
	j.catchUp(ctx)
}

func (j *job) takeSteps(ctx context.Context, chosen func(*step) bool) {
	for i := 0; i < len(j.steps) && ctx.Err() == nil; i++ {
		s := &j.steps[i]
		if s.Outcome == "" && chosen(s) && (s.verb != start || !j.troubled()) && (!s.Enforces || j.held()) {
			j.take(ctx, s)
		}
	}
}

func (j *job) unfinished() bool {
	return slices.ContainsFunc(j.steps, func(s step) bool { return s.Outcome == "" })
}

// recordHolds writes the marker, and reports whether there is more to do.
func (j *job) recordHolds(ctx context.Context) bool {
	var err error
	if len(j.steps) > 0 {
		err = j.writeMarker(ctx)
	}
	for i := range j.steps {
		switch s := &j.steps[i]; {
		case s.verb == mark && err != nil:
			j.finish(s, schema.Errored)
		case s.verb <= mark:
			j.finish(s, schema.Done)
		}
	}
	if err != nil && !j.held() { // Of a held one, the verdict speaks.
		j.report(fmt.Errorf("its marker could not be written, so only this state has the change: %w", err))
	}
	return len(j.intents) > 0 || j.unfinished()
}

func (j *job) writeMarker(ctx context.Context) error {
	lacking := j.unmarked()
	if len(lacking) == 0 {
		return nil
	}
	b := j.part.backend
	hastener, hastens := drivers.As[drivers.Hastener](b.driver)
	if hastens && j.held() && !j.seen.Stopped() && j.unstoppable() == "" && j.grace() < j.seen.Grace {
		// If this fails the stop is only slower.
		_ = b.call(ctx, func(ctx context.Context) error { return hastener.Hasten(ctx, j.seen, j.grace()) })
	}
	j.markerErr = untilFresh(func() error {
		return b.call(ctx, func(ctx context.Context) error { return b.driver.Mark(ctx, j.seen, lacking) })
	})
	if j.markerErr == nil {
		j.marked = slices.Concat(j.marked, lacking)
	}
	return j.markerErr
}

// catchUp brings the state and the marker level with what has changed since the survey:
// a hold that came in, or another sandbox that took the name.
func (j *job) catchUp(ctx context.Context) {
	if ctx.Err() != nil || j.seen.Phase == schema.Unknown {
		return
	}
	if len(j.unstored()) > 0 {
		j.report(j.storeLearned(ctx))
	}
	if j.markerErr != nil || len(j.unmarked()) == 0 {
		return
	}
	_ = j.rereadHolds(ctx) // Most likely the marker has it. If that cannot be seen, it is written.
	if err := j.writeMarker(ctx); !j.held() {
		j.report(err)
	}
}

func (j *job) storeLearned(ctx context.Context) error {
	return j.write(ctx, func(tx *journal) error { return j.storeHolds(tx, j.decision) })
}

// refresh reads the sandbox's holds and intents, and then looks at it.
func (j *job) refresh(ctx context.Context) error {
	err := j.store.Read(ctx, func(tx *state.Tx) error {
		intents, err := tx.IntentsOf(j.endpoint, j.seen.Name, j.seen.Alias, j.seen.NativeID)
		if err != nil {
			return err
		}
		holds, err := holdsNow(tx, j.endpoint, j.seen, j.holds)
		if err == nil {
			j.intents, j.holds = intents, holds
		}
		return err
	})
	j.look(ctx)
	return err
}

// look replaces what was seen. If the back end cannot say, that is Unknown.
func (j *job) look(ctx context.Context) {
	sb, _ := j.part.follow(ctx, j.seen.Ref)
	j.see(sb)
}

func (j *job) take(ctx context.Context, s *step) {
	if !s.precaution {
		j.config.Progress(s.Change)
	}
	var err error
	switch s.verb {
	case disarm:
		err = j.disarm(ctx)
	case stop, freeze:
		err = j.stop(ctx, s)
	case configure:
		err = j.configure(ctx, s)
	case start:
		err = j.start(ctx, s)
	case expire, remove:
		err = j.remove(ctx, s)
	case record, mark:
	}
	j.conclude(s, err)
}

func (j *job) conclude(s *step, err error) {
	refusal, _ := errors.AsType[*Problem](err)
	switch {
	case err == nil:
		j.finish(s, schema.Done)
		return
	case refusal != nil && refusal.Severity == Refusal:
		j.finish(s, schema.Refused)
	case s.From != nil && j.intends(s.Action):
		j.finish(s, schema.Open)
	default:
		j.finish(s, schema.Errored)
	}
	switch {
	case s.Action == schema.ActionSuspend && j.held():
		j.stopErr = err
	case refusal != nil:
		j.report(err)
	case s.Outcome == schema.Open:
		j.report(fmt.Errorf("%s not confirmed: %w; its intent stays open for the next run", s.Action, err))
	default:
		j.report(fmt.Errorf("%s failed: %w", s.Action, err))
	}
}

func (j *job) finish(s *step, outcome schema.Outcome) {
	s.Outcome = outcome
	if !s.precaution {
		j.config.Progress(s.Change)
	}
}

// skipRest closes the steps that were never taken. A hold that is in the state is done.
func (j *job) skipRest() {
	for i := range j.steps {
		switch s := &j.steps[i]; {
		case s.Outcome != "":
		case s.verb == record:
			j.finish(s, schema.Done)
		default:
			j.unchecked = j.unchecked || s.precaution && j.held()
			j.finish(s, schema.Skipped)
		}
	}
}

// rereadHolds reads the marker afresh, and then the state.
func (j *job) rereadHolds(ctx context.Context) error {
	markers, err := j.part.markers(ctx, j.seen)
	if err != nil {
		err = fmt.Errorf("its marker cannot be read: %w", err)
	} else {
		j.learn(markers)
	}
	return cmp.Or(j.store.Read(ctx, j.learnState), err)
}
