package transition

import (
	"context"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// readNeighbours inspects each neighbour, and reads its marker.
func (t *Transition) readNeighbours(ctx context.Context, neighbours []*rules.Facts) error {
	for _, other := range neighbours {
		t.lookAt(ctx, other)
		if err := t.readMarker(ctx, other); err != nil {
			return fmt.Errorf("it is tied to %s, and %w", other.Name(), err)
		}
	}
	return nil
}

// awaitNeeds waits until what the sandbox needs is ready for it, such as a database being
// healthy. After a wait it returns errChanged, since the sandbox may have changed meanwhile.
func (t *Transition) awaitNeeds(ctx context.Context) error {
	links := t.facts.Links
	for i := range links.Needs {
		t.lookAt(ctx, &links.Needs[i].Facts)
	}
	other, err := links.Awaited()
	if other == nil {
		return err
	}
	for deadline := time.Now().Add(t.config.ResumeTimeout); other != nil; other, _ = links.Awaited() {
		moved := func() bool {
			awaited, _ := links.Awaited()
			return awaited != other
		}
		if err := t.awaitOf(ctx, other, time.Until(deadline), moved); err != nil {
			return fmt.Errorf("it needs %s, which is not ready: %w", other.Name(), err)
		}
	}
	return errChanged
}

// intendStartsAlong commits an intent for each stopped sandbox that the engine will start along
// with this one. A hold on such a sandbox then sees that a start is under way (promise 4).
func (t *Transition) intendStartsAlong(tx *journal.Tx, it *intent, along []*rules.Facts) error {
	it.along = map[string]schema.Event{}
	for _, other := range along {
		if !other.Seen.Stopped() {
			continue
		}
		event := other.Event(schema.ActionResume, rules.StartedAlong+t.facts.Name())
		event.Time, event.Origin, event.Outcome = t.config.Journal.Now(), t.config.Journal.Origin, schema.Open
		if err := tx.Log(&event); err != nil {
			return err
		}
		it.along[other.Seen.NativeID] = event
	}
	return nil
}

// settleAlong ends a neighbour's intent, unless the call that was to start it may still land.
func (t *Transition) settleAlong(ctx context.Context, event schema.Event, seen drivers.Sandbox) error {
	switch {
	case seen.Phase == schema.Running || seen.Phase == schema.Starting:
		event.Outcome = schema.Done
	case seen.Stopped() && !t.facts.Intends(schema.ActionResume):
		event.Outcome = schema.Abandoned
	default:
		return nil
	}
	event.Phase, event.EndedAt = seen.Phase, t.config.Journal.Now()
	return t.log(ctx, event)
}

// accountFor follows up on the sandboxes that the engine was to start along with this one.
// Each start is undone if a hold came in meanwhile (promise 1).
func (t *Transition) accountFor(ctx context.Context, it *intent, along []rules.Facts) {
	for _, other := range along {
		// A neighbour that was already Released was also already running. Otherwise the rules would
		// have refused the start.
		wasReleased := rules.StartVeto(other.Holds) != nil
		event, intended := it.along[other.Seen.NativeID]
		t.lookAt(ctx, &other)
		if intended {
			t.note(t.settleAlong(ctx, event, other.Seen))
		}
		if err := t.readHolds(ctx, &other); err != nil {
			t.note(fmt.Errorf("sandhold could not check whether a hold was placed on %s in the meantime: %w", other.Name(), err))
		}
		if rules.StartVeto(other.Holds) == nil || wasReleased && !other.Held() {
			continue
		}
		other.Overtaken = true
		t.storeLearnedHolds(ctx, &other)
		plan := rules.Decide(&other, rules.Request{Now: t.config.Journal.Now()})
		undone := plan.Report(New(t.config, t.backend, t.waker, plan).Finish(ctx, nil))
		if !other.OutOfBounds {
			t.others, t.problems = append(t.others, undone.Changes...), append(t.problems, undone.Problems...)
		}
	}
}
