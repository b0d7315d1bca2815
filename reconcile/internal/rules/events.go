package rules

import (
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// Event returns an event for the sandbox's history, with its identity, action and reason filled in.
func (f *Facts) Event(action schema.Action, reason string) schema.Event {
	return schema.Event{
		Key: f.Declared.Key, Address: schema.Address{Target: f.Address.Target, Name: f.Seen.Name},
		Endpoint: f.Endpoint, NativeID: f.Seen.NativeID, Action: action, Reason: reason,
	}
}

// HoldEvents returns an event for each stage that the hold has reached, unless stored already has
// the hold at that stage. If this plan brings a stage about, its event is attributed to origin. The
// other events were read from the marker.
func (p *Plan) HoldEvents(hold schema.Record, stored []schema.Record, origin schema.Origin) []schema.Event {
	var events []schema.Event
	for state := schema.Active; state <= hold.State; state++ {
		event := p.Facts.Event(holdActions[state], reasonFor(hold.Hold, state))
		event.HoldID, event.Outcome = hold.ID, schema.Done
		switch state {
		case schema.Active:
			event.Time, event.Actor = hold.CreatedAt, hold.Actor
		case schema.Released:
			event.Time, event.Actor = hold.ReleasedAt, hold.ReleasedBy
		case schema.Closed:
			event.Time, event.Actor = hold.ClosedAt, hold.ClosedBy
		}
		reached := func(r schema.Record) bool { return sameHold(r, hold) && r.State >= state }
		if slices.ContainsFunc(stored, reached) || state < hold.State && event.Time.IsZero() {
			continue
		}
		records := func(s Step) bool { return s.Hold != nil && s.Hold.ID == hold.ID && s.Hold.State >= state }
		if slices.ContainsFunc(p.Found.Holds, reached) || !slices.ContainsFunc(p.Steps, records) {
			event.Detail = "read from the marker"
		} else {
			event.Time, event.Origin = p.Request.Now, origin
			event.Actor = p.actor(origin.Actor)
		}
		events = append(events, event)
	}
	return events
}

// Judge says how an intent has ended, given what is seen now.
func Judge(intent schema.Event, sb drivers.Sandbox) schema.Outcome {
	replaced := intent.NativeID != "" && sb.NativeID != intent.NativeID
	resumes := intent.Action == schema.ActionResume
	switch {
	case sb.Phase == schema.Unknown:
		return schema.Open
	case intent.Action == schema.ActionDelete && (replaced || sb.Phase == schema.Missing),
		intent.Action == schema.ActionSuspend && sb.Stopped(),
		resumes && sb.Phase == schema.Running && !replaced:
		return schema.Done
	case resumes && (sb.Phase == schema.Starting || sb.Phase == schema.Stopping || sb.Stopped()),
		!resumes && (sb.Phase == schema.Stopping || sb.Phase == schema.Deleting):
		return schema.Open
	}
	return schema.Abandoned
}
