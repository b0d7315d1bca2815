package transition

import (
	"context"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// readNeighbours looks at each of them, and reads its marker.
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

// accountFor follows up on the sandboxes that the back end was to start along with this one.
// Each start goes in the history, and is undone if a hold came in meanwhile (promise 1).
func (t *Transition) accountFor(ctx context.Context, along []rules.Facts) {
	for _, other := range along {
		// One that is Released was running already, or the rules would not have allowed the start.
		wasDown, wasReleased := other.Seen.Stopped(), rules.StartVeto(other.Holds) != nil
		t.lookAt(ctx, &other)
		if wasDown && (other.Seen.Phase == schema.Running || other.Seen.Phase == schema.Starting) {
			event := other.Event(schema.ActionResume, "its back end started it along with "+t.facts.Name())
			event.Time, event.Origin, event.Outcome = t.config.Journal.Now(), t.config.Journal.Origin, schema.Done
			t.note(t.log(ctx, event))
		}
		if err := t.readHolds(ctx, &other); err != nil {
			t.note(fmt.Errorf("a hold placed meanwhile on %s could not be ruled out: %w", other.Name(), err))
		}
		if rules.StartVeto(other.Holds) == nil || wasReleased && !other.Held() {
			continue
		}
		other.Overtaken = true
		t.storeLearnedHolds(ctx, &other)
		plan := rules.Decide(&other, rules.Request{Now: t.config.Journal.Now()})
		undone := plan.Report(New(t.config, t.backend, t.waker, plan).Finish(ctx, nil))
		t.others, t.problems = append(t.others, undone.Changes...), append(t.problems, undone.Problems...)
	}
}
