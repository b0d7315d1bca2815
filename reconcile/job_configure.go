package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// configure writes the declared settings, from a fresh look at the holds.
func (j *job) configure(ctx context.Context, s *step) error {
	configurer, _ := drivers.As[drivers.Configurer](j.part.driver)
	wasStopped := j.seen.Stopped()
	err := untilFresh(func() error {
		if j.look(ctx); j.seen.Phase == schema.Unknown {
			return errors.New(j.seen.Detail)
		}
		if err := j.rereadHolds(ctx); err != nil || configurer.Diff(j.seen, j.settings()).Summary == "" {
			return err
		}
		if err := j.intendRevival(ctx); err != nil {
			return err
		}
		return j.part.call(ctx, func(ctx context.Context) error { return configurer.Configure(ctx, j.seen, j.settings()) })
	})
	if err != nil {
		return err
	}
	event := j.newEvent(s)
	event.Outcome = schema.Done
	err = j.write(context.WithoutCancel(ctx), func(tx *journal) error { return tx.log(&event) })
	// Until its back end has acknowledged the change, a stopped sandbox may show as Stopping.
	// If it never does, the report has what was last seen.
	_ = j.await(ctx, j.config.Timeouts.Stop, func() bool { return !wasStopped || j.seen.Phase != schema.Stopping })
	return err
}

// intendRevival commits the resume that is to follow a later shutdown time. With no mode
// declared, nothing else would tell the run after a crash that it is owed.
func (j *job) intendRevival(ctx context.Context) error {
	i := slices.IndexFunc(j.steps, func(s step) bool { return s.verb == start })
	if i < 0 || j.order.mode != "" || j.startVeto() != nil {
		return nil
	}
	_, err := j.begin(ctx, &j.steps[i], j.startVeto)
	return err
}
