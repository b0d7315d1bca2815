package transition

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// configure writes the declared settings to the engine. It reads the holds first, because a sandbox
// that has been held must not get an expiry that deletes.
func (t *Transition) configure(ctx context.Context, step rules.Step) error {
	f := &t.facts
	if err := t.readHolds(ctx, f); err != nil {
		return err
	}
	if err := t.stillWanted(step); err != nil {
		return err
	}
	// Moving an expired sandbox's shutdown time may call for a resume. If no mode is declared,
	// nothing would show that after the settings are written. So the resume's intent is committed
	// first, in case this run crashes.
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
	// Until its engine has acknowledged the change, a stopped sandbox may show as Stopping.
	// If it never does, the report has what was last seen.
	_ = t.await(ctx, t.config.StopTimeout, func() bool { return !wasStopped || f.Seen.Phase != schema.Stopping })
	return err
}
