package transition

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// If a sandbox is still Running restartAfter after its stop call returned, something must have started it again.
const restartAfter = 2 * time.Second

// stop stops or freezes the sandbox. A crash leaves its intent open, and perhaps its
// restart policy switched off, with the value saved on the engine.
func (t *Transition) stop(ctx context.Context, step rules.Step) error {
	// A Failed sandbox may be stopped already, but needs the call before it can run again.
	if !t.contained(step) || t.facts.Seen.Phase == schema.Failed && step.Verb == rules.Stop {
		if err := t.requestStop(ctx, step); err != nil {
			return err
		}
	}
	if err := t.outlastResumes(ctx); err != nil {
		return err
	}
	if !t.contained(step) {
		return errChanged
	}
	return nil
}

func (t *Transition) contained(step rules.Step) bool {
	return t.facts.Seen.Stopped() || step.Reached(t.facts.Seen)
}

func (t *Transition) requestStop(ctx context.Context, step rules.Step) error {
	it, err := t.begin(ctx, step, schema.ActionSuspend)
	if errors.Is(err, errChanged) || err != nil && !step.Enforces {
		return err
	} else if err != nil {
		// The hold is on disk already, so a state that fails now must not keep the sandbox running.
		t.note(err)
		return t.contain(ctx, step)
	}
	if !step.Enforces && t.facts.Seen.Revival != "" { // A hold has a step of its own for this.
		if err := t.disarm(ctx, step); err != nil {
			t.note(fmt.Errorf("the engine may start it again: %w", err))
		}
		// Disarming can take seconds, during which a hold may have asked for a freeze (promise 7).
		if err := t.decideAgain(ctx, step); err != nil {
			if !it.inherited {
				t.note(t.settle(ctx, it.event, schema.Abandoned, "the stop was called off after a second look at the holds"))
			}
			return err
		}
	}
	if err := t.contain(ctx, step); err != nil {
		return t.end(ctx, it, err)
	}
	t.note(t.end(ctx, it, nil))
	return nil
}

// decideAgain reads the holds afresh, and fails unless the step may still be taken.
func (t *Transition) decideAgain(ctx context.Context, step rules.Step) error {
	if err := t.readHolds(ctx, &t.facts); err != nil && step.NeedsMarker(t.facts.Seen) {
		return err
	}
	return t.stillWanted(step)
}

// contain asks the engine for the stop or the freeze, and waits to see it (promise 4).
func (t *Transition) contain(ctx context.Context, step rules.Step) error {
	t.captureBefore(ctx, step)
	t.capture.Await()
	f := &t.facts
	budget := step.Grace + t.config.StopTimeout
	if f.Seen.Phase == schema.Stopping || f.Seen.Phase == schema.Deleting {
		budget = max(step.Grace, f.Seen.Grace) + t.config.StopTimeout // Its own grace period may be running.
	}
	began := time.Now()
	if err := t.callStop(ctx, step, budget); err != nil {
		t.look(ctx)
		switch {
		case t.contained(step):
			return nil
		case f.Seen.Phase != schema.Stopping:
			return err
		}
	}
	asked := time.Now()
	err := t.await(ctx, budget-time.Since(began), func() bool {
		return t.contained(step) || f.Seen.Phase == schema.Running && time.Since(asked) > restartAfter
	})
	switch {
	case t.contained(step):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("not stopped within %s", budget)
	}
	return errChanged
}

func (t *Transition) callStop(ctx context.Context, step rules.Step, budget time.Duration) error {
	b, sb := t.backend, t.facts.Seen
	suspend := func(ctx context.Context) error { return b.Driver.Suspend(ctx, sb, step.Grace) }
	switch {
	case step.Verb == rules.Freeze:
		freezer, _ := drivers.As[drivers.Freezer](b.Driver)
		return b.Call(ctx, func(ctx context.Context) error { return freezer.Freeze(ctx, sb) })
	case sb.Phase == schema.Unknown:
		return b.Call(ctx, suspend)
	}
	return b.CallWithin(ctx, budget, suspend)
}

// disarm switches off what would revive the sandbox and, for a hold, what would delete it.
func (t *Transition) disarm(ctx context.Context, step rules.Step) error {
	sb := &t.facts.Seen
	disarmer, ok := drivers.As[drivers.Disarmer](t.backend.Driver)
	if !ok {
		return nil
	}
	switchOff := func(setting *string, do func(context.Context, drivers.Sandbox) error) error {
		if *setting == "" {
			return nil
		}
		if err := t.callUntilFresh(ctx, func(ctx context.Context) error { return do(ctx, *sb) }); err != nil {
			return fmt.Errorf("%s could not be switched off: %v", *setting, err) //nolint:errorlint // It has been retried.
		}
		*setting = ""
		return nil
	}
	var disposal error
	if step.Enforces {
		disposal = switchOff(&sb.Disposal, disarmer.DisarmDisposal)
	}
	revival := sb.Revival
	err := switchOff(&sb.Revival, disarmer.DisarmRevival)
	if err == nil {
		t.rememberRevival(step, revival)
	}
	return errors.Join(disposal, err)
}
