package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// lockPatience is how long a hold waits for a sandbox's lock before it stops it anyway.
const lockPatience = time.Second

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
	for i := 0; i < len(j.steps) && ctx.Err() == nil; i++ {
		s := &j.steps[i]
		if s.Outcome == "" && (s.verb != start || !j.troubled()) && (!s.Enforces || j.held()) {
			j.take(ctx, s)
		}
	}
	j.report(j.settleLeftovers(ctx))
	if j.seen.NativeID != j.before.seen.NativeID && j.seen.Phase != schema.Unknown && ctx.Err() == nil {
		j.rebind(ctx)
	}
}

// recordHolds writes the marker, and reports whether there is more to do.
func (j *job) recordHolds(ctx context.Context) bool {
	err := j.writeMarker(ctx)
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
	return len(j.intents) > 0 || slices.ContainsFunc(j.steps, func(s step) bool { return s.Outcome == "" })
}

func (j *job) writeMarker(ctx context.Context) error {
	lacking := j.unmarked()
	if len(lacking) == 0 || len(j.steps) == 0 {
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

// rebind ties the holds to a sandbox that has taken the name since the survey.
func (j *job) rebind(ctx context.Context) {
	if len(j.unstored()) > 0 {
		j.report(j.write(ctx, func(tx *journal) error { return j.storeHolds(tx, j.decision) }))
	}
	if err := j.writeMarker(ctx); !j.held() {
		j.report(err)
	}
}

// lock takes the sandbox's lock. A hold does not wait long for it: whoever has it may be
// in a long stop, or stuck, and stopping is safe at any time.
func (j *job) lock(ctx context.Context) (state.Lock, bool) {
	try := func(patience time.Duration) (state.Lock, error) {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		lock, err := j.store.Lock(bounded, j.endpoint, j.seen.Name)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = errBusy
		}
		return lock, err
	}
	pending := slices.IndexFunc(j.steps, func(s step) bool { return s.verb == stop || s.verb == freeze })
	switch {
	case len(j.steps) == 0: // An intent whose run is alive is that run's to settle.
		lock, err := try(lockPatience / 10)
		return lock, err == nil
	case !j.held() || pending < 0:
		lock, err := try(j.config.Timeouts.Resume)
		if ctx.Err() == nil {
			j.report(err)
		}
		return lock, err == nil
	}

	lock, err := try(lockPatience)
	if err == nil || ctx.Err() != nil {
		return lock, err == nil
	}
	s := &j.steps[pending]
	if _ = j.refresh(ctx); j.held() && !j.seen.Stopped() {
		s.precaution = false
		j.stopErr = j.contain(ctx, s)
	}
	if lock, err = try(j.config.Timeouts.Stop); err != nil {
		j.stopErr = cmp.Or(j.stopErr, j.refresh(ctx), err)
		j.finish(s, map[bool]schema.Outcome{true: schema.Done, false: schema.Open}[j.stopConfirmed()])
	}
	return lock, err == nil
}

var errBusy = errors.New("another run is still changing it")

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
			j.finish(s, schema.Skipped)
		}
	}
}

// configure writes the declared settings, from a fresh look at the holds.
func (j *job) configure(ctx context.Context, s *step) error {
	configurer, _ := drivers.As[drivers.Configurer](j.part.driver)
	err := untilFresh(func() error {
		if j.look(ctx); j.seen.Phase == schema.Unknown {
			return errors.New(j.seen.Detail)
		}
		if err := j.rereadHolds(ctx); err != nil || configurer.Diff(j.seen, j.settings()).Summary == "" {
			return err
		}
		return j.part.call(ctx, func(ctx context.Context) error { return configurer.Configure(ctx, j.seen, j.settings()) })
	})
	if err != nil {
		return err
	}
	j.look(ctx)
	event := j.newEvent(s)
	event.Outcome = schema.Done
	return j.write(context.WithoutCancel(ctx), func(tx *journal) error { return tx.log(&event) })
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
