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

// Disarmer is a driver whose back end can start or delete a sandbox unasked.
type Disarmer interface {
	// DisarmRevival switches sb.Revival off, after saving it on the back end for Resume.
	// One value is kept a sandbox, and "off" never replaces it.
	DisarmRevival(ctx context.Context, sb Sandbox) error
	// DisarmDisposal switches sb.Disposal off for good.
	DisarmDisposal(ctx context.Context, sb Sandbox) error
}

// Rearmer is a [Disarmer] whose back end can lose what it saved.
type Rearmer interface {
	// SaveRevival saves again, for Resume, a Revival that the sandbox had when it was disarmed.
	// It does nothing if the sandbox has one, or one is saved, and reports whether it was lost.
	SaveRevival(ctx context.Context, sb Sandbox, revival string) (lost bool, err error)
}

// Freezer is a driver that can pause a sandbox in place of stopping it.
type Freezer interface {
	// Freeze makes a running sandbox Paused. Resume thaws it.
	Freeze(ctx context.Context, sb Sandbox) error
}

// Hastener is a driver whose Mark begins the stop, after which the grace period can
// no longer be shortened.
type Hastener interface {
	// Hasten is called just before an Active record is marked, if grace is below sb.Grace.
	Hasten(ctx context.Context, sb Sandbox, grace time.Duration) error
}

// Authorizer is a driver whose back end decides who may release a hold.
type Authorizer interface {
	// MayMark asks whether Mark would be allowed to write the records, and writes nothing.
	// If it would not, the error wraps [ErrForbidden].
	MayMark(ctx context.Context, sb Sandbox, records []schema.Record) error
}

// Configurer is a driver that keeps some of the declared settings on the back end.
type Configurer interface {
	// Diff compares an observation, perhaps a Partial one, with the files. It does no I/O.
	Diff(sb Sandbox, want schema.Sandbox) Difference
	// Configure ends the difference, and never starts the sandbox: one that the new
	// settings would revive is left Suspended. It is conditional like Resume.
	Configure(ctx context.Context, sb Sandbox, want schema.Sandbox) error
}

// Difference is what Configure would change. The zero value is nothing.
type Difference struct {
	// Summary reads like "shutdownTime 2027-01-31T18:00:00Z → 2027-02-28T18:00:00Z".
	Summary string
	// Revives is set when the back end, given these settings by hand, would start the sandbox.
	Revives bool
}

// Creator is a driver that makes its own sandboxes from the files.
type Creator interface {
	// Identify returns the native ID that the declared sandbox has, or would have. It is
	// empty if the declaration only names a sandbox, and does not say how to make it.
	Identify(want schema.Sandbox) (string, error)
	// Create makes it, Suspended. It succeeds if the sandbox is already there.
	Create(ctx context.Context, want schema.Sandbox) error
	// Declare returns the fields that an existing sandbox was made from.
	Declare(ctx context.Context, sb Sandbox) (schema.Sandbox, error)
}

// ImageResolver is a driver whose back end knows which image a reference stands for.
type ImageResolver interface {
	// ResolveImage returns the ID as [Sandbox.Images] spells it, or "" for an unknown image.
	ResolveImage(ctx context.Context, reference string) (string, error)
}

// Tidier is a driver that keeps things on its back end which would otherwise pile up.
type Tidier interface {
	// Tidy removes what is no longer needed, and loses no hold, whoever else is writing.
	// It keeps its progress if the context ends, and writes nothing once it has finished.
	Tidy(ctx context.Context) error
}

// Watcher is a driver whose back end announces changes.
type Watcher interface {
	// Watch calls changed whenever a sandbox, its health or a marker may have changed, until
	// the context ends or the stream breaks. For notes, see [Announced]. It is the one call that may come with no
	// deadline. It covers the sandboxes that Observe would for the same names, and calls
	// changed once with the zero Ref as soon as no later change can be missed. The zero
	// Ref also stands for any change that cannot be pinned on one sandbox.
	Watch(ctx context.Context, names []string, changed func(Ref)) error
}
