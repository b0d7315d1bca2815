package transition

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/notes"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// noticeSlack is how long a notice allows for the work around the stop itself.
const noticeSlack = 15 * time.Second

// unlessLeased runs take, which is a stop or a deletion. If a lease would call the step off, it
// first makes sure that there is none.
//
// It leaves a notice on the engine, and then reads the leases. Whoever takes a lease stores
// it, and then reads the notices. So one of the two sees the other, even from another machine:
// either this step is called off, or the taker waits for it to end and starts the sandbox again.
//
// A crash leaves the notice in place. Those who take a lease then wait until the step can no longer take effect.
func (t *Transition) unlessLeased(ctx context.Context, step rules.Step, take func(context.Context, rules.Step) error) error {
	f := &t.facts
	if !step.OnLease || !f.Backend.Notes || step.Verb == rules.Stop && t.contained(step) {
		return take(ctx, step)
	}
	life := max(step.Grace, f.Seen.Grace) + t.config.StopTimeout + noticeSlack
	inTime, cancel := context.WithTimeoutCause(ctx, life, fmt.Errorf("not done within %s", life))
	defer cancel()
	notice, noted := notes.Stop(t.config.Journal.Now().Add(life)), f.Seen

	err := t.giveNotice(inTime, step, notice)
	mayStillLand := false
	if err == nil {
		err = take(inTime, step)
		mayStillLand = f.Intends(step.Action)
	}
	if !mayStillLand && f.Seen.Phase != schema.Missing {
		// If this fails, the notice runs out by itself.
		spent := append(f.Notes.Spent(t.config.Journal.Now(), time.Time{}), notice.ID)
		_ = t.backend.EditNotes(context.WithoutCancel(ctx), noted, nil, spent)
	}
	return err
}

// giveNotice stores the notice, and then reads the leases. It returns nil if the step is still wanted.
func (t *Transition) giveNotice(ctx context.Context, step rules.Step, notice drivers.Note) error {
	err := t.backend.EditNotes(ctx, t.facts.Seen, []drivers.Note{notice}, nil)
	if scheduled := step.Verb == rules.Stop && t.facts.Declared.IdleAfter == 0; scheduled && errors.Is(err, drivers.ErrNoEffect) {
		// A schedule must work with credentials that may only start and stop, and may not write notes.
		t.note(report.Problemf(report.CodeNotice, "a lease taken during its stop may not be seen, since no notice of the stop could be stored: %v", err))
	} else if err != nil {
		return drivers.NoEffect(fmt.Errorf("the stop could not be announced to those who take leases: %w", err))
	}
	if err := t.readNotes(ctx); err != nil {
		return err
	}
	return t.stillWanted(step)
}

// prepareLease reads the lease that a start depends on, or takes the one that it needs.
func (t *Transition) prepareLease(ctx context.Context, step rules.Step) error {
	if step.OnLease {
		return t.readNotes(ctx)
	} else if step.LeaseFor == 0 || !t.facts.Backend.Notes {
		return nil
	}
	now := t.config.Journal.Now()
	lease := notes.Lease(schema.Lease{Until: now.Add(step.LeaseFor), Holder: t.request.Actor, Reason: "thawed"}, now)
	if err := t.backend.EditNotes(ctx, t.facts.Seen, []drivers.Note{lease}, nil); err != nil {
		return fmt.Errorf("its lease could not be stored: %w", err)
	}
	return nil
}

func (t *Transition) readNotes(ctx context.Context) error {
	board, err := t.backend.Notes(ctx, t.facts.Seen)
	if err != nil {
		return drivers.NoEffect(fmt.Errorf("its lease cannot be read: %w", err))
	}
	t.facts.Notes = board
	return nil
}
