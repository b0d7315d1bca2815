package transition

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// SecondLook is the pause between two looks at a stopped sandbox. It gives a start from an earlier
// run the time to take effect.
const SecondLook = time.Second

// intent is the record, in the state, of a call to the engine that has not been seen to end.
type intent struct {
	event schema.Event
	// inherited marks an intent that an earlier attempt left open. That attempt may yet take effect.
	inherited bool
	// along are the intents of the sandboxes that the call also starts, by their native IDs.
	along map[string]schema.Event
}

func (t *Transition) newEvent(step rules.Step, action schema.Action, outcome schema.Outcome) schema.Event {
	event := t.facts.Event(action, step.Reason)
	event.Time, event.Origin = t.config.Journal.Now(), t.config.Journal.Origin
	event.Outcome, event.Violation = outcome, step.Violation
	if hold, held := ledger.First(t.facts.Holds, schema.Active); held {
		event.HoldID = hold.ID
	}
	return event
}

// begin commits the intent to make a call, so that a crash cannot hide the call (promise 5).
//
// begin first reads the markers of the sandbox and of the neighbours that the call would affect.
// Then, in the transaction that writes the intent, it reads the state and asks the rules once more.
// So a concurrent hold either commits first and overrules the step (promise 1), or commits later
// and finds the intent. Only a hold's stop of a sandbox that is not frozen skips these checks.
func (t *Transition) begin(ctx context.Context, step rules.Step, action schema.Action) (*intent, error) {
	atOnce := step.Enforces && t.facts.Seen.Phase != schema.Paused
	neighbours := t.facts.Links.AtStake(step)
	if !atOnce && t.facts.Seen.Phase != schema.Unknown {
		if err := t.readNeighbours(ctx, neighbours); err != nil && !step.Enforces {
			return nil, err
		}
		err := t.readMarker(ctx, &t.facts)
		if err != nil && step.NeedsMarker(t.facts.Seen) {
			return nil, err
		}
	}
	it := &intent{event: t.newEvent(step, action, schema.Open)}
	if i := slices.IndexFunc(t.facts.Intents, func(e schema.Event) bool { return e.Action == action }); i >= 0 {
		it = &intent{event: t.facts.Intents[i], inherited: true}
	}
	err := t.config.Journal.Write(ctx, func(tx *journal.Tx) error {
		if !atOnce {
			if err := readState(tx.State, append(neighbours, &t.facts)...); err != nil {
				return err
			}
			if err := t.stillWanted(step); err != nil {
				return err
			}
		}
		if step.Verb == rules.Start {
			if err := t.intendStartsAlong(tx, it, neighbours); err != nil {
				return err
			}
		}
		if it.inherited {
			return nil
		}
		return tx.Log(&it.event)
	})
	if err != nil {
		return nil, err
	}
	if !it.inherited {
		t.facts.Intents = append(slices.Clip(t.facts.Intents), it.event)
	}
	t.ownIntents = append(t.ownIntents, it.event.Serial)
	return it, nil
}

// end commits what was seen after a call. It returns the call's failure, or else any failure to
// commit. The intent stays open unless the call's result is known.
func (t *Transition) end(ctx context.Context, it *intent, failure error) error {
	if failure == nil {
		return t.settle(ctx, it.event, schema.Done, "")
	}
	outcome := schema.Open
	_, seenToFail := errors.AsType[*report.Problem](failure)
	if seenToFail || errors.Is(failure, drivers.ErrNoEffect) && !it.inherited {
		outcome = schema.Errored
	}
	_ = t.settle(ctx, it.event, outcome, failure.Error()) // If this fails, the next run settles the intent.
	return failure
}

// settle writes an intent's outcome, also after an interrupt.
func (t *Transition) settle(ctx context.Context, event schema.Event, outcome schema.Outcome, detail string) error {
	if outcome == event.Outcome && detail == event.Detail {
		return nil
	}
	event.Outcome, event.Phase, event.Detail = outcome, t.facts.Seen.Phase, detail
	if outcome != schema.Open {
		event.EndedAt = t.config.Journal.Now()
	}
	if err := t.log(ctx, event); err != nil {
		return err
	}
	t.facts.Intents = slices.DeleteFunc(slices.Clone(t.facts.Intents), func(e schema.Event) bool { return e.Serial == event.Serial })
	if outcome == schema.Open {
		t.facts.Intents = append(t.facts.Intents, event)
	}
	return nil
}

// log writes an event about something that has happened, so an interrupt does not stop it.
func (t *Transition) log(ctx context.Context, event schema.Event) error {
	return t.config.Journal.Write(context.WithoutCancel(ctx), func(tx *journal.Tx) error { return tx.Log(&event) })
}

// outlastResumes is for a stopped sandbox with an open resume, which may still take effect. It
// waits and looks again. If the sandbox is still stopped, it ends the resume as abandoned.
func (t *Transition) outlastResumes(ctx context.Context) error {
	if !t.facts.Seen.Stopped() || !t.facts.Intends(schema.ActionResume) {
		return nil
	}
	if err := wait.For(ctx, SecondLook); err != nil {
		return err
	}
	t.look(ctx)
	for _, e := range t.facts.Intents {
		if e.Action == schema.ActionResume && t.facts.Seen.Stopped() {
			if err := t.settle(ctx, e, schema.Abandoned, "seen stopped twice"); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleLeftovers ends the open intents of earlier runs, going by the sandbox's phase now. It never
// repeats their calls (promise 5). Whatever is still wanted was planned afresh, and has been tried
// by now.
func (t *Transition) settleLeftovers(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil
	}
	leftover := func(e schema.Event) bool { return !slices.Contains(t.ownIntents, e.Serial) }
	if slices.ContainsFunc(t.facts.Intents, func(e schema.Event) bool { return e.Action == schema.ActionResume && leftover(e) }) {
		if err := t.outlastResumes(ctx); err != nil {
			return err
		}
	}
	for _, e := range t.facts.Intents {
		outcome := rules.Judge(e, t.facts.Seen)
		if outcome != schema.Open && leftover(e) {
			if err := t.settle(ctx, e, outcome, "settled by a later run"); err != nil {
				return err
			}
		}
	}
	return nil
}
