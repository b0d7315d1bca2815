package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// lockPatience is how long a hold waits for a sandbox's lock before it stops it anyway.
const lockPatience = time.Second

var errBusy = errors.New("another run is still changing it")

// lock takes the sandbox's lock, and reports whether the job goes on. A hold does not wait
// long for it: whoever has it may be in a long stop, or stuck, and stopping is safe at any time.
func (j *job) lock(ctx context.Context) (state.Lock, bool) {
	if len(j.steps) == 0 { // An intent whose run is alive is that run's to settle.
		lock, err := j.lockWithin(ctx, lockPatience/10)
		return lock, err == nil
	}
	if i := slices.IndexFunc(j.steps, func(s step) bool { return s.verb == stop || s.verb == freeze }); i >= 0 && j.held() {
		lock, err := j.lockWithin(ctx, lockPatience)
		if err == nil || ctx.Err() != nil {
			return lock, err == nil
		}
		if _ = j.refresh(ctx); j.intends(schema.ActionResume) || j.intends(schema.ActionDelete) {
			return j.overtake(ctx, &j.steps[i])
		}
		// No start or expiry is under way, and none can begin now that the hold is on disk.
		if j.takeSteps(ctx, func(s *step) bool { return s.Enforces }); !j.unfinished() {
			j.catchUp(ctx)
			return state.Lock{}, false
		}
	}
	lock, err := j.lockWithin(ctx, j.config.Timeouts.Resume)
	if ctx.Err() == nil {
		j.report(err)
	}
	return lock, err == nil
}

// overtake stops a held sandbox that another run is starting or deleting. Only that run
// can know when its call has landed, so the result is confirmed under the lock.
func (j *job) overtake(ctx context.Context, s *step) (state.Lock, bool) {
	if j.held() && !j.contained(s) {
		s.precaution = false
		j.stopErr = j.contain(ctx, s)
	}
	lock, err := j.lockWithin(ctx, j.config.Timeouts.Stop)
	if err != nil {
		j.stopErr = cmp.Or(j.stopErr, j.refresh(ctx), err)
		if j.stopConfirmed() {
			j.finish(s, schema.Done)
		} else {
			j.finish(s, schema.Open)
		}
	}
	return lock, err == nil
}

func (j *job) lockWithin(ctx context.Context, patience time.Duration) (state.Lock, error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock, err := j.store.Lock(bounded, j.endpoint, j.seen.Name)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errBusy
	}
	return lock, err
}
