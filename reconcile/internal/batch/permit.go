package batch

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// permitReleases asks the engine whether the caller may make each release and close in the batch,
// and removes those that it may not. A forbidden release must stay out of the state. Otherwise a
// later run with more rights would copy it to the marker. The history records only the refusal.
func (r Runner) permitReleases(ctx context.Context, b Batch) (Batch, error) {
	back := b.Survey.Endpoint.Backend
	authorizer, ok := drivers.As[drivers.Authorizer](back.Driver)
	if !ok {
		return b, nil
	}
	b.Plans = slices.Clone(b.Plans)
	var group errgroup.Group
	group.SetLimit(markersAtOnce)
	for i, p := range b.Plans {
		if len(p.Releases()) == 0 {
			continue
		}
		group.Go(func() error {
			holds := slices.DeleteFunc(slices.Clone(p.Facts.Holds), func(r schema.Record) bool { return r.Fault != "" })
			err := back.Call(ctx, func(ctx context.Context) error { return authorizer.MayMark(ctx, p.Facts.Seen, holds) })
			if err != nil {
				b.Plans[i] = p.WithoutReleases(err)
			}
			if errors.Is(err, drivers.ErrForbidden) {
				return r.logRefusal(ctx, p, err)
			}
			return nil
		})
	}
	err := group.Wait()
	return b, err
}

func (r Runner) logRefusal(ctx context.Context, p *rules.Plan, cause error) error {
	j := r.Transitions.Journal
	return j.Write(ctx, func(tx *journal.Tx) error {
		for _, step := range p.Releases() {
			event := p.Facts.Event(step.Action, step.Reason)
			event.Time, event.Origin, event.HoldID = j.Now(), j.Origin, step.Hold.ID
			event.Outcome, event.Detail = schema.Refused, cause.Error()
			if err := tx.Log(&event); err != nil {
				return err
			}
		}
		return nil
	})
}
