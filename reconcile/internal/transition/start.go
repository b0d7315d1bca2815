package transition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// holdPoll is how often a waiting resume checks the state for a new hold.
const holdPoll = 100 * time.Millisecond

// start is the only function that resumes a sandbox. A crash leaves its intent open, so a later
// stop is confirmed only after two looks.
func (t *Transition) start(ctx context.Context, step rules.Step) error {
	f := &t.facts
	if err := t.prepareStart(ctx); err != nil {
		return err
	}
	if err := t.prepareLease(ctx, step); err != nil {
		return err
	}
	t.recoverRevival(ctx)
	it, err := t.begin(ctx, step, schema.ActionResume)
	if err != nil {
		return err
	}
	defer t.accountFor(ctx, it, f.StartsAlong())
	began := time.Now()
	if f.Seen.Phase != schema.Starting {
		// The call is allowed to finish even if a hold comes in. If it were cancelled, the start
		// could still take effect without being seen.
		err = t.backend.CallWithin(ctx, t.config.ResumeTimeout, func(ctx context.Context) error { return t.backend.Driver.Resume(ctx, f.Seen) })
	}
	if errors.Is(err, drivers.ErrStale) {
		return t.end(ctx, it, err)
	} else if err != nil {
		t.look(ctx)
	}
	if err == nil || f.Seen.Phase == schema.Starting || f.Seen.Phase == schema.Running {
		err = t.awaitRunning(ctx, t.config.ResumeTimeout-time.Since(began))
	}
	err = t.end(ctx, it, err)

	// A hold may have come in since begin. If so, the rules will now undo the start (promise 1).
	unread := t.readHolds(ctx, f)
	if veto := rules.StartVeto(f.Holds); veto != nil {
		f.Overtaken = true
		t.storeLearnedHolds(ctx, f)
		t.look(ctx)
		return veto
	}
	if err == nil && unread != nil {
		t.note(fmt.Errorf("resumed, but sandhold could not check whether a hold was placed in the meantime: %w", unread))
	}
	return err
}

// prepareStart returns nil if the sandbox is in a phase that Resume accepts. If it first has to
// wait for the sandbox, or create it, it does so and returns errChanged.
func (t *Transition) prepareStart(ctx context.Context) error {
	f := &t.facts
	switch f.Seen.Phase {
	case schema.Paused, schema.Starting:
		return nil
	case schema.Suspended:
		return t.awaitNeeds(ctx)
	case schema.Stopping:
		err := t.await(ctx, f.Seen.Grace+t.config.StopTimeout, func() bool { return f.Seen.Phase != schema.Stopping })
		if err != nil {
			return fmt.Errorf("it is still stopping: %w", err)
		}
		return errChanged
	case schema.Missing:
		creator, _ := drivers.As[drivers.Creator](t.backend.Driver)
		err := t.backend.Call(ctx, func(ctx context.Context) error { return creator.Create(ctx, f.Declared) })
		return cmp.Or(err, errChanged)
	default:
		return errors.New("it is " + rules.Describe(f.Seen))
	}
}

var errGaveWay = errors.New("the start was called off because a hold was placed")

// awaitRunning waits for a start to succeed or fail, unless a hold comes first.
func (t *Transition) awaitRunning(ctx context.Context, budget time.Duration) error {
	f := &t.facts
	ctx, giveWay := context.WithCancelCause(ctx)
	defer giveWay(nil)
	go func(known rules.Facts) {
		read := func(tx *state.Tx) ([]schema.Record, error) {
			return journal.Binding(tx, known.Endpoint, known.Seen, known.Holds)
		}
		for wait.For(ctx, holdPoll) == nil {
			holds, _ := journal.Read(ctx, t.config.Journal.Store, read)
			if rules.StartVeto(holds) != nil {
				giveWay(errGaveWay)
			}
		}
	}(*f)

	err := t.await(ctx, budget, func() bool {
		if f.Seen.Phase != schema.Starting && f.Seen.Phase != schema.Unknown {
			return true
		}
		_ = t.readMarker(ctx, f) // It is read again once the wait is over.
		if rules.StartVeto(f.Holds) != nil {
			giveWay(errGaveWay)
		}
		return false
	})
	switch {
	case err != nil && ctx.Err() == nil:
		return fmt.Errorf("%w, and it is %s", err, rules.Describe(f.Seen))
	case err == nil && f.Seen.Phase != schema.Running:
		return report.Problemf(report.CodeFailed, "it was started, and is now %s", rules.Describe(f.Seen))
	}
	return err
}
