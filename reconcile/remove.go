package reconcile

import (
	"cmp"
	"context"
	"errors"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// remove deletes the sandbox that was planned on, and never a later one of its name.
func (j *job) remove(ctx context.Context, s *step) error {
	gone := func() bool {
		return j.seen.Phase == schema.Missing || j.seen.Phase != schema.Unknown && j.seen.NativeID != s.NativeID
	}
	check := func() error {
		switch {
		case j.seen.Phase == schema.Unknown:
			return drivers.NoEffect(errors.New("it is " + describe(j.seen)))
		case j.seen.Phase != schema.Missing && gone():
			return problem(CodeStale, "not deleted: it was recreated after the plan was made")
		}
		return nil
	}
	if err := check(); err != nil || gone() {
		return err
	}
	var veto func() error
	if s.verb == expire {
		veto = j.expiryVeto
		if j.unstoppable() == "" { // It gets its grace period, as under Retain.
			if err := j.stop(ctx, &step{verb: stop, Change: j.change(schema.ActionSuspend, s.Reason)}); err != nil {
				return err
			}
		}
	}

	var it *intent
	b := j.part.backend
	budget := j.seen.Grace + j.config.Timeouts.Stop
	err := untilFresh(func() error {
		j.look(ctx)
		if err := check(); err != nil || gone() {
			return err
		}
		if veto != nil {
			if err := j.rereadHolds(ctx); err != nil {
				return drivers.NoEffect(err)
			}
		}
		next, err := j.begin(ctx, s, veto)
		if err != nil {
			return err
		}
		it = cmp.Or(it, next)
		return b.callFor(ctx, budget, func(ctx context.Context) error { return b.driver.Delete(ctx, j.seen) })
	})
	if it == nil {
		return err
	}
	if err != nil {
		j.look(ctx)
	}
	if err == nil || gone() || j.seen.Phase == schema.Deleting {
		err = j.await(ctx, budget, gone)
	}
	return j.end(ctx, it, err)
}

func (j *job) expiryVeto() error {
	if len(j.holds) == 0 {
		return nil
	}
	return problem(CodeHeld, "not deleted: expiry never deletes a sandbox that has been held").about(j.holds[0].ID)
}
