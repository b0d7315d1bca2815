package wire

import (
	"slices"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// enum lists our values in the order of their numbers on the wire, from 1.
type enum[Ours comparable, Wire ~int32] []Ours

var (
	modes  = enum[schema.Mode, pb.Mode]{schema.ModeRunning, schema.ModeSuspended}
	phases = enum[schema.Phase, pb.Phase]{
		schema.Unknown, schema.Starting, schema.Running, schema.Stopping, schema.Paused,
		schema.Suspended, schema.Expired, schema.Failed, schema.Deleting, schema.Missing,
	}
	holdStates = enum[schema.HoldState, pb.HoldState]{schema.Active, schema.Released, schema.Closed}
	actions    = enum[schema.Action, pb.Action]{
		schema.ActionHold, schema.ActionRelease, schema.ActionClose,
		schema.ActionSuspend, schema.ActionResume, schema.ActionDelete, schema.ActionUpdate,
	}
	outcomes     = enum[schema.Outcome, pb.Outcome]{schema.Done, schema.Open, schema.Errored, schema.Refused, schema.Skipped, schema.Abandoned}
	enforcements = enum[reconcile.Enforcement, pb.Enforcement]{reconcile.Detected, reconcile.Prevented}
	severities   = enum[reconcile.Severity, pb.Severity]{reconcile.Warning, reconcile.Refusal, reconcile.Failure, reconcile.Unconfirmed}
)

func (e enum[Ours, Wire]) encode(value Ours) Wire { return Wire(slices.Index(e, value) + 1) }

// decode returns the zero value for a number that a later version added. That is the safe choice: such a phase
// is Unknown, and such a hold is Active.
func (e enum[Ours, Wire]) decode(number Wire) (value Ours) {
	if 0 < number && int(number) <= len(e) {
		value = e[number-1]
	}
	return value
}

func (e enum[Ours, Wire]) encodeOptional(value *Ours) Wire {
	if value == nil {
		return 0
	}
	return e.encode(*value)
}

func (e enum[Ours, Wire]) decodeOptional(number Wire) *Ours {
	if number == 0 {
		return nil
	}
	return new(e.decode(number))
}
