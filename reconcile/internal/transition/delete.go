package transition

import (
	"context"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// delete is the only function that removes a sandbox.
func (t *Transition) delete(ctx context.Context, step rules.Step) error {
	f := &t.facts
	if step.StopFirst {
		if err := t.stop(ctx, step); err != nil {
			return err
		}
	}
	it, err := t.begin(ctx, step, schema.ActionDelete)
	if err != nil {
		return err
	}
	doomed := f.Seen
	gone := func() bool {
		return rules.Judge(schema.Event{Action: schema.ActionDelete, NativeID: doomed.NativeID}, f.Seen) == schema.Done
	}
	budget := doomed.Grace + t.config.StopTimeout
	err = t.backend.CallWithin(ctx, budget, func(ctx context.Context) error { return t.backend.Driver.Delete(ctx, doomed) })
	if err != nil {
		t.look(ctx)
	}
	if err == nil || gone() || f.Seen.Phase == schema.Deleting {
		err = t.await(ctx, budget, gone)
	}
	return t.end(ctx, it, err)
}
