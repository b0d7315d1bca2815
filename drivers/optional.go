package drivers

import (
	"context"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// As finds an optional interface on d, or on the driver that it wraps if it has an
// Unwrap() Driver method.
func As[T any](d Driver) (T, bool) {
	found, ok := d.(T)
	if wrapper, wraps := d.(interface{ Unwrap() Driver }); !ok && wraps {
		return As[T](wrapper.Unwrap())
	}
	return found, ok
}

// Qualifier is a driver whose names have a short form.
type Qualifier interface {
	// Qualify returns the name as Observe reports it, adding the default namespace.
	Qualify(name string) string
}

// Disarmer is a driver whose engine can start or delete a sandbox on its own.
type Disarmer interface {
	// DisarmRevival saves sb.Revival on the engine, so that Resume can restore it, and then switches it off.
	// One value is saved for each sandbox. If the setting is off already, the saved value stays.
	DisarmRevival(ctx context.Context, sb Sandbox) error
	// DisarmDisposal switches sb.Disposal off for good.
	DisarmDisposal(ctx context.Context, sb Sandbox) error
}

// Rearmer is a [Disarmer] whose engine can lose what it saved.
type Rearmer interface {
	// SaveRevival saves a Revival again that the sandbox had when it was disarmed, so that Resume can restore
	// it. It does nothing if the sandbox has a Revival or one is still saved. It reports whether the setting
	// had been lost.
	SaveRevival(ctx context.Context, sb Sandbox, revival string) (lost bool, err error)
}

// Freezer is a driver that can freeze a sandbox instead of stopping it.
type Freezer interface {
	// Freeze freezes a running sandbox, whose phase becomes Paused. Resume thaws it.
	Freeze(ctx context.Context, sb Sandbox) error
}

// Hastener is a driver whose Mark begins the stop, after which the grace period can
// no longer be shortened.
type Hastener interface {
	// Hasten is called just before an Active record is marked, if grace is below sb.Grace.
	Hasten(ctx context.Context, sb Sandbox, grace time.Duration) error
}

// Authorizer is a driver whose engine decides who may release a hold.
type Authorizer interface {
	// MayMark asks whether Mark would be allowed to write the records, and writes nothing.
	// If it would not, the error wraps [ErrForbidden].
	MayMark(ctx context.Context, sb Sandbox, records []schema.Record) error
}

// Configurer is a driver that keeps some of the declared settings on the engine.
type Configurer interface {
	// Diff compares an observation, perhaps a Partial one, with the files. It does no I/O.
	Diff(sb Sandbox, want schema.Sandbox) Difference
	// Configure applies the settings that differ. It never starts the sandbox: if the new settings would
	// start it, Configure leaves it Suspended. It can fail with [ErrStale] as Resume does.
	Configure(ctx context.Context, sb Sandbox, want schema.Sandbox) error
}

// Difference is what Configure would change. The zero value means no change.
type Difference struct {
	// Summary reads like "shutdownTime 2027-01-31T18:00:00Z → 2027-02-28T18:00:00Z".
	Summary string
	// Revives is set if the engine would start the sandbox when someone applied these settings by hand.
	Revives bool
}

// Creator is a driver that makes its own sandboxes from the files.
type Creator interface {
	// Identify returns the native ID that the declared sandbox has, or would have. It is
	// empty if the declaration only names a sandbox, and does not say how to make it.
	Identify(want schema.Sandbox) (string, error)
	// Create makes the sandbox, in the phase Suspended. It succeeds if the sandbox already exists.
	Create(ctx context.Context, want schema.Sandbox) error
	// Declare returns the fields that an existing sandbox was made from.
	Declare(ctx context.Context, sb Sandbox) (schema.Sandbox, error)
}

// ImageResolver is a driver whose engine knows which image a reference stands for.
type ImageResolver interface {
	// ResolveImage returns the ID as [Sandbox.Images] spells it, or "" for an unknown image.
	ResolveImage(ctx context.Context, reference string) (string, error)
}

// Tidier is a driver that keeps things on its engine which would otherwise pile up.
type Tidier interface {
	// Tidy removes what is no longer needed. It never loses a hold, even if others write at the same time. If
	// the context ends, the work done so far is kept. When nothing is left to remove, Tidy writes nothing.
	Tidy(ctx context.Context) error
}

// Watcher is a driver whose engine announces changes.
type Watcher interface {
	// Watch calls changed whenever a sandbox, its health or a marker may have changed, until the context ends
	// or the stream breaks. For notes, see [Announced]. Watch covers the sandboxes that Observe would list
	// for the same names. It is the only call that may have no deadline.
	//
	// Watch calls changed once with the zero Ref as soon as it is sure to see every later change. It also
	// passes the zero Ref for any change that it cannot attribute to one sandbox.
	Watch(ctx context.Context, names []string, changed func(Ref)) error
}
