package transition

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// LockPatience is how long a hold waits for a sandbox's lock before it stops the sandbox anyway.
const LockPatience = time.Second

// lock takes the sandbox's lock, and reports whether it has it.
func (t *Transition) lock(ctx context.Context) (state.Lock, bool) {
	if len(t.steps) == 0 { // There are only old intents to settle. If their run still has the lock, it will settle them itself.
		lock, err := t.lockWithin(ctx, LockPatience/10)
		return lock, err == nil
	}
	if t.facts.Held() {
		return t.lockForHold(ctx)
	}
	return t.lockPatiently(ctx)
}

func (t *Transition) lockPatiently(ctx context.Context) (state.Lock, bool) {
	lock, err := t.lockWithin(ctx, t.config.ResumeTimeout)
	if ctx.Err() == nil {
		t.note(err)
	}
	return lock, err == nil
}

// lockForHold waits briefly for the lock, and then enforces the hold without it. Whoever has the
// lock may be in a long stop, or stuck, and it is safe to stop a sandbox at any time.
func (t *Transition) lockForHold(ctx context.Context) (state.Lock, bool) {
	lock, err := t.lockWithin(ctx, LockPatience)
	if err == nil || ctx.Err() != nil {
		return lock, err == nil
	}
	_ = t.refresh(ctx) // The hold is enforced even if the state cannot be read.
	if t.facts.Intends(schema.ActionResume) || t.facts.Intends(schema.ActionDelete) {
		return t.overtake(ctx)
	}
	// No start or deletion is under way, and no start can begin now that the hold is on disk.
	t.takeSteps(ctx, func(step rules.Step) bool { return step.Enforces })
	if len(t.pending()) > 0 {
		return t.lockPatiently(ctx)
	}
	t.catchUp(ctx)
	return state.Lock{}, false
}

// overtake stops a held sandbox that another run is starting or deleting. Only that run can know
// when its call has taken effect. So the stop can be confirmed only once that run has given up the
// lock.
func (t *Transition) overtake(ctx context.Context) (state.Lock, bool) {
	plan, _ := t.recheck()
	if step, found := rules.Find(plan.Steps, rules.Stop, rules.Freeze); found && !step.Reached(t.facts.Seen) {
		t.begun(step)
		t.stopErr = t.contain(ctx, step)
	}
	lock, err := t.lockWithin(ctx, t.config.StopTimeout)
	if err == nil {
		return lock, true
	}
	t.stopErr = cmp.Or(t.stopErr, t.refresh(ctx), err)
	step, found := rules.Find(t.pending(), rules.Stop, rules.Freeze)
	if found && t.facts.StopConfirmed() {
		t.finish(step, schema.Done)
	} else if found {
		t.finish(step, schema.Open)
	}
	return state.Lock{}, false
}

func (t *Transition) lockWithin(ctx context.Context, patience time.Duration) (state.Lock, error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock, err := t.config.Journal.Store.Lock(bounded, t.facts.Endpoint, t.facts.Seen.Name)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errors.New("another run of sandhold is still changing it")
	}
	return lock, err
}
