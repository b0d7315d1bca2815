package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// commit brings the state up to date with a part, in one transaction and before any call
// that changes a back end: its holds, those found only in markers too, and the names that
// let a later command work without the files. With nothing new it writes nothing.
func (r *Reconciler) commit(ctx context.Context, p *part) error {
	holders := slices.DeleteFunc(slices.Clone(p.decisions), func(d *decision) bool { return len(d.unstored()) == 0 })
	if p.Endpoint == "" {
		if len(holders) == 0 {
			return nil
		}
		return fmt.Errorf("no hold can be recorded on target %s until it can be opened", p.target())
	}
	targets, keys, err := r.newNames(ctx, p)
	if err != nil || len(holders)+len(targets)+len(keys) == 0 {
		return err
	}
	err = r.write(ctx, func(j *journal) error {
		for _, target := range targets {
			if err := j.PutTarget(target); err != nil {
				return err
			}
		}
		for _, key := range keys {
			if err := j.PutKey(key); err != nil {
				return err
			}
		}
		for _, d := range holders {
			if err := r.storeHolds(j, d); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		for _, d := range holders {
			d.stored = slices.Concat(d.stored, d.holds)
		}
	}
	return err
}

func (r *Reconciler) newNames(ctx context.Context, p *part) (targets []state.Target, keys []state.Key, err error) {
	if p.recalled {
		return nil, nil, nil
	}
	var knownTargets []state.Target
	knownKeys := map[state.Key]bool{}
	err = r.store.Read(ctx, func(tx *state.Tx) (err error) {
		if knownTargets, err = tx.Targets(); err != nil || !p.rememberKeys {
			return err
		}
		all, err := tx.Keys("")
		for _, key := range all {
			knownKeys[key] = true
		}
		return err
	})
	for _, target := range p.targets {
		latest := slices.IndexFunc(knownTargets, func(t state.Target) bool { return t.Name == target.Name })
		if latest < 0 || knownTargets[latest] != target {
			targets = append(targets, target)
		}
	}
	for _, entry := range p.entries {
		key := state.Key{Key: entry.Key, Endpoint: p.Endpoint, Address: entry.Address}
		if p.rememberKeys && entry.Match == nil && !knownKeys[key] {
			keys = append(keys, key)
		}
	}
	return targets, keys, err
}

// storeHolds writes the holds that the state lacks, and logs each stage that is news to it.
func (r *Reconciler) storeHolds(j *journal, d *decision) error {
	known, err := holdsNow(j.Tx, d.endpoint, d.seen, nil)
	if err != nil {
		return err
	}
	for _, hold := range d.unstored() {
		if err := j.PutHold(state.Hold{Endpoint: d.endpoint, Target: d.address.Target, Record: hold}); err != nil {
			return err
		}
		for _, event := range r.stages(d, hold, known) {
			if event.Time.IsZero() {
				event.Time = r.now()
			}
			if err := j.log(&event); err != nil {
				return err
			}
		}
	}
	return nil
}

// stages returns an event for each state that the hold has reached and known lacks.
// Those that were found in the marker are someone else's doing.
func (r *Reconciler) stages(d *decision, hold schema.Record, known []schema.Record) []schema.Event {
	var events []schema.Event
	for stage := schema.Active; stage <= hold.State; stage++ {
		reached := func(c schema.Record) bool { return sameHold(c, hold) && c.State >= stage }
		event := d.event(holdActions[stage], hold.Reason)
		event.HoldID, event.Outcome = hold.ID, schema.Done
		switch stage {
		case schema.Active:
			event.Time, event.Actor = hold.CreatedAt, hold.Actor
		case schema.Released:
			event.Time, event.Actor = hold.ReleasedAt, hold.ReleasedBy
		case schema.Closed: // A marker keeps only the ID of a closed hold.
		}
		if slices.ContainsFunc(known, reached) || stage < hold.State && event.Time.IsZero() {
			continue
		}
		records := func(s step) bool { return s.Hold != nil && s.Hold.ID == hold.ID && s.Hold.State >= stage }
		if slices.ContainsFunc(d.before.holds, reached) || !slices.ContainsFunc(d.steps, records) {
			event.Detail = "read from the marker"
		} else {
			event.Time, event.Origin = d.order.now, r.config.Origin
		}
		events = append(events, event)
	}
	return events
}

func (s *subject) event(action schema.Action, reason string) schema.Event {
	return schema.Event{
		Key: s.declared.Key, Address: schema.Address{Target: s.address.Target, Name: s.seen.Name},
		Endpoint: s.endpoint, NativeID: s.seen.NativeID, Action: action, Reason: reason,
	}
}
