package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// secondLook is how long a start that nobody is waiting for is given to land.
const secondLook = time.Second

// intent is a transition that is on disk and has not ended.
type intent struct {
	schema.Event
	// inherited marks one that an earlier attempt left open. That attempt may yet take effect.
	inherited bool
}

func (j *job) newEvent(s *step) schema.Event {
	event := j.event(s.Action, s.Reason)
	event.Time, event.Origin, event.Violation = j.now(), j.config.Origin, s.Violation
	if hold, held := ledger.First(j.holds, schema.Active); held {
		event.HoldID = hold.ID
	}
	return event
}

// learn joins markers that were just read with what the job knows.
func (j *job) learn(markers []schema.Record) {
	j.holds, j.marked = ledger.New(j.holds, markers).Binding(j.seen), markers
}

// learnState does the same for the state.
func (j *job) learnState(tx *state.Tx) error {
	holds, err := holdsNow(tx, j.endpoint, j.seen, j.holds)
	if err == nil {
		j.holds = holds
	}
	return err
}

// begin commits the intent to take a step, if veto allows it. Veto sees the holds as they
// are in that same transaction, so a hold either comes first, or finds the intent.
func (j *job) begin(ctx context.Context, s *step, veto func() error) (*intent, error) {
	it := &intent{Event: j.newEvent(s)}
	it.Outcome = schema.Open
	same := func(e schema.Event) bool { return e.Action == s.Action }
	if i := slices.IndexFunc(j.intents, same); i >= 0 {
		it.Event, it.inherited = j.intents[i], true
	}
	err := j.write(ctx, func(tx *journal) error {
		if veto != nil {
			if err := j.learnState(tx.Tx); err != nil {
				return err
			}
			if err := veto(); err != nil {
				return err
			}
		}
		if it.inherited {
			return nil
		}
		return tx.log(&it.Event)
	})
	if err != nil {
		return nil, err
	}
	if !it.inherited {
		j.intents = append(slices.Clip(j.intents), it.Event)
	}
	j.attempted = append(j.attempted, it.Serial)
	return it, nil
}

// end commits what was seen. The intent stays open unless the result is known.
func (j *job) end(ctx context.Context, it *intent, failure error) error {
	_, known := errors.AsType[*Problem](failure)
	outcome, detail := schema.Done, ""
	if failure != nil {
		outcome, detail = schema.Open, failure.Error()
		if known || errors.Is(failure, drivers.ErrNoEffect) && !it.inherited {
			outcome = schema.Errored
		}
	}
	if err := j.settle(ctx, it.Event, outcome, detail); failure == nil {
		return err
	}
	return failure
}

// settle writes an intent's outcome, also after an interrupt.
func (j *job) settle(ctx context.Context, event schema.Event, outcome schema.Outcome, detail string) error {
	if outcome == event.Outcome && detail == event.Detail {
		return nil
	}
	event.Outcome, event.Phase, event.Detail = outcome, j.seen.Phase, detail
	if outcome != schema.Open {
		event.EndedAt = j.now()
	}
	if err := j.write(context.WithoutCancel(ctx), func(tx *journal) error { return tx.log(&event) }); err != nil {
		return err
	}
	j.intents = slices.DeleteFunc(slices.Clone(j.intents), func(e schema.Event) bool { return e.Serial == event.Serial })
	if outcome == schema.Open {
		j.intents = append(j.intents, event)
	}
	return nil
}

// outlastResumes closes the open resumes of a sandbox that is seen stopped twice.
func (j *job) outlastResumes(ctx context.Context) error {
	if !j.seen.Stopped() || !j.intends(schema.ActionResume) {
		return nil
	}
	if err := pause(ctx, secondLook); err != nil {
		return err
	}
	if j.look(ctx); !j.seen.Stopped() {
		return nil
	}
	for _, e := range j.intents {
		if e.Action == schema.ActionResume {
			if err := j.settle(ctx, e, schema.Abandoned, "seen stopped twice"); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleLeftovers judges the intents of earlier runs by what is seen. It replays none:
// whatever is still wanted was planned afresh, and has been tried by now.
func (j *job) settleLeftovers(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil
	}
	leftover := func(e schema.Event) bool { return !slices.Contains(j.attempted, e.Serial) }
	if slices.ContainsFunc(j.intents, func(e schema.Event) bool { return e.Action == schema.ActionResume && leftover(e) }) {
		if err := j.outlastResumes(ctx); err != nil {
			return err
		}
	}
	for _, e := range j.intents {
		if outcome := judge(e, j.seen); outcome != schema.Open && leftover(e) {
			if err := j.settle(ctx, e, outcome, "settled by a later run"); err != nil {
				return err
			}
		}
	}
	return nil
}

// judge says how an intent has ended, given what is seen now.
func judge(e schema.Event, sb drivers.Sandbox) schema.Outcome {
	replaced := e.NativeID != "" && sb.NativeID != e.NativeID
	switch {
	case sb.Phase == schema.Unknown:
		return schema.Open
	case e.Action == schema.ActionDelete && (replaced || sb.Phase == schema.Missing),
		e.Action == schema.ActionSuspend && sb.Stopped(),
		e.Action == schema.ActionResume && sb.Phase == schema.Running && !replaced:
		return schema.Done
	case e.Action == schema.ActionResume && (sb.Phase == schema.Starting || sb.Phase == schema.Stopping || sb.Stopped()),
		e.Action != schema.ActionResume && (sb.Phase == schema.Stopping || sb.Phase == schema.Deleting):
		return schema.Open
	}
	return schema.Abandoned
}
