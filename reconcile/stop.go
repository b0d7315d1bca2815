package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	// restartAfter is how long after a stop a Running sandbox must have been started again.
	restartAfter = 2 * time.Second
	// lateStarts is how many starts that land late one job undoes.
	lateStarts = 3
)

// stop takes a stop or freeze step. A crash leaves its intent open, and the sandbox's
// revival perhaps switched off, with the value saved on the back end.
func (j *job) stop(ctx context.Context, s *step) error {
	for range lateStarts {
		// A Failed sandbox is stopped already, but needs the call before it can run again.
		if !j.contained(s) || j.seen.Phase == schema.Failed && j.starts() {
			if err := j.stopOnce(ctx, s); err != nil {
				return err
			}
		}
		if err := j.outlastResumes(ctx); err != nil {
			return err
		}
		if j.contained(s) {
			// The planner may have had only a blind look, and chosen the other of the two.
			if s.To = new(schema.Suspended); j.seen.Phase == schema.Paused {
				s.To, s.Effect = new(schema.Paused), j.freezeEffect()
			}
			return nil
		}
	}
	return errors.New("it keeps starting again")
}

func (j *job) stopOnce(ctx context.Context, s *step) error {
	if cause := j.unstoppable(); cause != "" && (!j.enforcing() || !j.freezes) {
		return problem(CodeUnsafe, "not suspended: %s", cause)
	}
	if s.precaution {
		s.precaution, s.From, s.Effect = false, new(j.seen.Phase), j.seen.Survives
		j.config.Progress(s.Change)
	}
	it, err := j.begin(ctx, s, nil)
	if err != nil && !j.enforcing() {
		return err
	}
	// The hold is on disk already, so nothing that fails from here on may keep it running.
	j.report(err)
	if !j.disarmed {
		if err := j.disarm(ctx); err != nil {
			j.report(fmt.Errorf("it may come back by itself: %w", err))
		}
	}
	err = j.contain(ctx, s)
	if it == nil {
		return err
	}
	if failure := j.end(ctx, it, err); err == nil {
		j.report(failure)
	}
	return err
}

// enforcing reports whether the stop is for a hold, so that it does what it can.
func (j *job) enforcing() bool { return j.held() || j.overtaken }

func (j *job) freezing(s *step) bool {
	return j.freezes && j.enforcing() && (s.verb == freeze && j.wantsFreeze() || j.unstoppable() != "")
}

func (j *job) contained(s *step) bool {
	return j.seen.Stopped() || j.freezing(s) && j.seen.Phase == schema.Paused
}

// contain asks the back end for the stop or the freeze, and waits to see it.
func (j *job) contain(ctx context.Context, s *step) error {
	grace := j.grace()
	if s.Violation || j.seen.Phase == schema.Paused {
		grace = 0
	}
	budget := grace + j.config.Timeouts.Stop
	if j.seen.Phase == schema.Stopping || j.seen.Phase == schema.Deleting {
		budget = max(grace, j.seen.Grace) + j.config.Timeouts.Stop // Its own grace period may be running.
	}
	for began := time.Now(); ; {
		if err := j.ask(ctx, s, grace, budget-time.Since(began)); err != nil {
			if j.look(ctx); j.contained(s) {
				return nil
			} else if j.seen.Phase != schema.Stopping {
				return err
			}
		}
		asked := time.Now()
		err := j.await(ctx, max(0, budget-time.Since(began)), func() bool {
			return j.contained(s) || j.seen.Phase == schema.Running && time.Since(asked) > restartAfter
		})
		switch {
		case err == nil && j.contained(s):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || time.Since(began) >= budget:
			return fmt.Errorf("not stopped within %s", budget)
		}
	}
}

func (j *job) ask(ctx context.Context, s *step, grace, budget time.Duration) error {
	b := j.part.backend
	suspend := func(ctx context.Context) error { return b.driver.Suspend(ctx, j.seen, grace) }
	switch {
	case j.freezing(s):
		freezer, _ := drivers.As[drivers.Freezer](b.driver)
		return b.call(ctx, func(ctx context.Context) error { return freezer.Freeze(ctx, j.seen) })
	case j.unstoppable() != "":
		return problem(CodeUnsafe, "not suspended: %s", j.unstoppable())
	case j.seen.Phase == schema.Deleting:
		return nil
	case j.seen.Phase == schema.Unknown:
		return b.call(ctx, suspend)
	}
	return b.callFor(ctx, budget.Round(time.Second/10), suspend)
}

// disarm switches off what would revive the sandbox and, if it is held, what would delete it.
func (j *job) disarm(ctx context.Context) error {
	j.disarmed = true
	disarmer, ok := drivers.As[drivers.Disarmer](j.part.driver)
	if !ok || len(j.armed()) == 0 {
		return nil
	}
	switchOff := func(setting *string, do func(context.Context, drivers.Sandbox) error) error {
		if *setting == "" {
			return nil
		}
		err := untilFresh(func() error { return j.part.call(ctx, func(ctx context.Context) error { return do(ctx, j.seen) }) })
		if err != nil {
			return fmt.Errorf("%s could not be switched off: %w", *setting, err)
		}
		*setting = ""
		return nil
	}
	var disposal error
	if j.held() {
		disposal = switchOff(&j.seen.Disposal, disarmer.DisarmDisposal)
	}
	return errors.Join(disposal, switchOff(&j.seen.Revival, disarmer.DisarmRevival))
}
