package transition

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// configure writes the declared settings. What they may be depends on the holds, so it
// reads those first.
func (t *Transition) configure(ctx context.Context, step rules.Step) error {
	f := &t.facts
	if err := t.readHolds(ctx, f); err != nil {
		return err
	}
	if err := t.stillWanted(step); err != nil {
		return err
	}
	// A later shutdown time may owe the sandbox a resume. With no mode declared, only an
	// intent can say so once the settings have been written.
	if start, owed := rules.Find(t.pending(), rules.Start); owed && t.request.Mode == "" {
		if _, err := t.begin(ctx, start, schema.ActionResume); err != nil {
			return err
		}
	}
	wasStopped := f.Seen.Stopped()
	configurer, _ := drivers.As[drivers.Configurer](t.backend.Driver)
	err := t.backend.Call(ctx, func(ctx context.Context) error { return configurer.Configure(ctx, f.Seen, f.Settings()) })
	if err != nil {
		return err
	}
	err = t.log(ctx, t.newEvent(step, schema.ActionUpdate, schema.Done))
	// Until its back end has acknowledged the change, a stopped sandbox may show as Stopping.
	// If it never does, the report has what was last seen.
	_ = t.await(ctx, t.config.StopTimeout, func() bool { return !wasStopped || f.Seen.Phase != schema.Stopping })
	return err
}
