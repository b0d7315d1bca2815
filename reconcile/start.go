package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// holdPoll is how often a resume that is waiting asks the state whether to give way.
const holdPoll = 100 * time.Millisecond

// start is the only function that resumes a sandbox. A crash leaves its intent open,
// which makes a later stop look twice.
func (j *job) start(ctx context.Context, s *step) error {
	var it *intent
	b := j.part.backend
	began := time.Now()
	err := untilFresh(func() (err error) {
		if it != nil { // The marker changed under the last attempt.
			j.look(ctx)
		}
		if err := j.prepareStart(ctx, s); err != nil || j.seen.Phase == schema.Running && it == nil {
			return err
		}
		markers, err := b.markers(ctx, j.seen)
		if err != nil {
			return drivers.NoEffect(fmt.Errorf("its marker cannot be read: %w", err))
		}
		j.learn(markers)
		next, err := j.begin(ctx, s, j.startVeto)
		if err != nil {
			return err
		}
		if it = cmp.Or(it, next); j.seen.Phase == schema.Starting || j.seen.Phase == schema.Running {
			return nil
		}
		// The call is left to finish even if a hold comes: cut short, it could land unseen.
		return b.callFor(ctx, j.config.Timeouts.Resume, func(ctx context.Context) error { return b.driver.Resume(ctx, j.seen) })
	})
	if it == nil {
		return err
	}
	if err != nil {
		j.look(ctx)
	}
	if err == nil || j.seen.Phase == schema.Starting || j.seen.Phase == schema.Running {
		err = j.awaitRunning(ctx, j.config.Timeouts.Resume-time.Since(began))
	}
	err = j.end(ctx, it, err)

	unread := j.rereadHolds(ctx)
	if veto := j.startVeto(); veto != nil {
		j.giveWay(ctx)
		return veto
	}
	if err == nil && unread != nil {
		j.report(fmt.Errorf("resumed, but a hold placed meanwhile could not be ruled out: %w", unread))
	}
	return err
}

// prepareStart brings the sandbox to a phase that it can be started from, or says why not.
func (j *job) prepareStart(ctx context.Context, s *step) error {
	if err := j.startVeto(); err != nil {
		return err
	}
	if j.declared.Expired(j.now()) {
		return problem(CodeStale, "not resumed: it expired at %s", stamp(j.declared.ShutdownTime))
	}
	if j.seen.Phase == schema.Stopping {
		if err := j.await(ctx, j.seen.Grace+j.config.Timeouts.Stop, func() bool { return j.seen.Phase != schema.Stopping }); err != nil {
			return drivers.NoEffect(fmt.Errorf("it is still stopping: %w", err))
		}
	}
	if creator, ok := drivers.As[drivers.Creator](j.part.driver); ok && j.seen.Phase == schema.Missing && j.declared.Workdir != "" {
		if err := j.part.call(ctx, func(ctx context.Context) error { return creator.Create(ctx, j.declared) }); err != nil {
			return err
		}
		j.look(ctx)
	}
	switch phase := j.seen.Phase; {
	case phase != schema.Suspended && phase != schema.Paused && phase != schema.Starting && phase != schema.Running:
		return drivers.NoEffect(errors.New("it is " + describe(j.seen)))
	case j.seen.NativeID != s.NativeID && !j.creates:
		return problem(CodeStale, "not resumed: it was recreated after the plan was made")
	}
	return nil
}

// startVeto refuses while any hold is Active or Released.
func (j *job) startVeto() error { return vetoOf(j.holds) }

func vetoOf(holds []schema.Record) error {
	if hold, ok := ledger.First(holds, schema.Active); ok {
		if hold.Fault != "" {
			return problem(CodeHeld, "not resumed: it counts as held, since %s", hold.Fault)
		}
		return problem(CodeHeld, `not resumed: held by %s "%s"`, hold.ID, hold.Reason).about(hold.ID)
	}
	if hold, ok := ledger.First(holds, schema.Released); ok {
		return problem(CodeHeld, "not resumed: hold %s is Released, and has not been closed", hold.ID).about(hold.ID)
	}
	return nil
}

var errGaveWay = errors.New("gave way to a hold")

// awaitRunning waits for a start to succeed or fail, unless a hold comes first.
func (j *job) awaitRunning(ctx context.Context, budget time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func(endpoint string, sb drivers.Sandbox, known []schema.Record) {
		for pause(ctx, holdPoll) == nil {
			holds, _ := read(ctx, j.store, func(tx *state.Tx) ([]schema.Record, error) { return holdsNow(tx, endpoint, sb, known) })
			if vetoOf(holds) != nil {
				cancel(errGaveWay)
			}
		}
	}(j.endpoint, j.seen, slices.Clone(j.holds))

	err := j.await(ctx, budget, func() bool {
		if j.seen.Phase != schema.Starting && j.seen.Phase != schema.Unknown {
			return true
		}
		if markers, err := j.part.markers(ctx, j.seen); err == nil {
			if j.learn(markers); j.startVeto() != nil {
				cancel(errGaveWay)
			}
		}
		return false
	})
	switch {
	case err != nil && ctx.Err() == nil:
		return fmt.Errorf("%w, and it is %s", err, describe(j.seen))
	case err == nil && j.seen.Phase != schema.Running:
		return problem(CodeFailed, "it was started, and is now %s", describe(j.seen))
	}
	return err
}

// giveWay undoes a start that a hold overtook. That holds even if the hold has been
// released since: whoever placed it may have been told that the sandbox was stopped.
func (j *job) giveWay(ctx context.Context) {
	j.report(j.storeLearned(ctx))
	j.look(ctx)
	j.overtaken = true
	j.disarmed = false // The resume has restored what was switched off.
	undo := step{verb: stop, precaution: true, Change: j.change(schema.ActionSuspend, "a hold came in during the resume")}
	undo.To, undo.Enforces, j.order.grace = new(schema.Suspended), true, new(time.Duration(0))
	if j.wantsFreeze() {
		undo.verb, undo.To = freeze, new(schema.Paused)
	}
	if j.take(ctx, &undo); !undo.precaution {
		j.settled = append(j.settled, undo.Change)
	}
}
