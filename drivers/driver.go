// Package drivers is the contract between sandhold and a back end.
//
// A driver observes, suspends, resumes, deletes and stores markers. It never plans,
// retries or judges a hold: package reconcile does that, once, for all of them.
// Anything that only some back ends can do is an interface of its own, found with [As].
// Package drivertest checks a driver against this contract.
package drivers

import (
	"context"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Driver reaches one back end. Opening one must not contact the back end.
//
// Methods are called concurrently, always with a deadline, and must return soon after
// their context ends. An error means that the outcome is unknown, unless it wraps
// [ErrNoEffect]. Methods that take a [Sandbox] get it from a recent Observe or
// Inspect, and act on its native ID.
type Driver interface {
	// Info describes the back end without contacting it.
	Info() Info

	// Observe lists the whole target and its markers, in a number of requests that
	// depends on pages and not on sandboxes, and writes nothing. Names are those that the
	// caller will look for: a back end with namespaces lists theirs besides its default.
	// See [Everywhere], [WhereverHeld] and [DeniedError].
	Observe(ctx context.Context, names []string) (Snapshot, error)

	// Inspect reads one sandbox afresh and in full: by native ID if ref has one, else
	// by exact name or alias. Only the back end's own not-found for that sandbox gives
	// the phase Missing, with ref echoed and a nil error.
	Inspect(ctx context.Context, ref Ref) (Sandbox, error)

	// Markers reads afresh every record that could bind sb, which may be Missing.
	// Returning other sandboxes' records too is harmless.
	Markers(ctx context.Context, sb Sandbox) ([]schema.Record, error)

	// Mark adds records to the marker, and never loses or sets back one that is there,
	// whoever else is writing. It starts nothing. It may ask for a stop in the same
	// write when a record is Active. It stores the records' details beside the marker (see
	// [EncodeDetails]), where Markers and Observe find them, but never fails for their sake.
	Mark(ctx context.Context, sb Sandbox, records []schema.Record) error

	// Suspend stops the sandbox and keeps its identity and storage. Whatever runs gets
	// the grace period to exit; with none, or when Paused, it is killed without running
	// again. Suspend may return before the stop is complete, and succeeds on a sandbox
	// that is already stopping or stopped.
	//
	// When the caller could not look, sb is Unknown and may have only a name. The driver
	// then looks for itself. It never stops a sandbox that is Transient or has an Owner.
	Suspend(ctx context.Context, sb Sandbox, grace time.Duration) error

	// Resume starts a Suspended sandbox or thaws a Paused one, after restoring what
	// [Disarmer] saved. Once it has succeeded, Inspect shows Starting or Running, unless
	// the sandbox went down again. Where the back end can, the call fails with
	// [ErrStale] if the marker is no longer at sb.Version.
	Resume(ctx context.Context, sb Sandbox) error

	// Delete removes the sandbox and the storage that is its alone, in any phase, and
	// succeeds if it is already gone. It may return while the sandbox is Deleting. Like
	// Resume, it is conditional on sb.Version where the back end allows.
	Delete(ctx context.Context, sb Sandbox) error

	// Close frees connections. It leaves sandboxes as they are.
	Close() error
}

// Info is what is known of a back end without asking it.
type Info struct {
	// Endpoint identifies the back end: holds are keyed on it. It has one spelling per
	// endpoint and no secrets. A target with it as Host reaches the same back end.
	Endpoint string
	// MarkersOutlive is set when markers are stored apart from their sandboxes, so that
	// a Missing one can be marked. Otherwise a marker goes when its sandbox does.
	MarkersOutlive bool
}

// Ref names a sandbox on its back end.
type Ref struct {
	Name string
	// NativeID is the back end's own identity for it. It survives a suspend.
	NativeID string
}

// Snapshot is a whole target at about one moment.
type Snapshot struct {
	Sandboxes []Sandbox
	Markers   []schema.Record
	// Notes are those of a [Noter].
	Notes []Note
	// Searched are the namespaces in which no marker was missed, in order. It is just
	// [schema.AllNamespaces] if that holds of all, and nil where there are no namespaces.
	Searched []string
}

// Sandbox is an observation. Nothing in it says what is wanted.
type Sandbox struct {
	Ref
	// Alias is a second name that finds the sandbox. Holds are placed on Name.
	Alias string

	Phase schema.Phase
	// Idle tells, of a Failed or Deleting sandbox, that nothing in it runs or will.
	Idle bool
	// Asleep tells, of a Paused sandbox, that it can go on by itself. See [Sandbox.Frozen].
	Asleep bool
	// Detail explains the phase in a few words, such as "exited with status 137".
	Detail     string
	Conditions []schema.Condition
	// Labels are the back end's own.
	Labels map[string]string
	// ClaimLabels and PodLabels are those of its claim and its pod template, on Kubernetes.
	ClaimLabels, PodLabels map[string]string
	// LivePodLabels are those of its pod, while it has one. They count as MoreImages do.
	LivePodLabels map[string]string
	// Images are what it runs, as the back end names them: references, then IDs.
	Images []string
	// Command is what a start would run, quoted as for a shell. Only a [Creator] sets it.
	Command string
	// MoreImages are those of its helpers, and IDs that are known only while it runs. A
	// command finds it by these too. A group does not, or a stop would end its membership.
	MoreImages []string
	// Created is when its life began, by the back end's clock. It is zero if not known.
	Created time.Time
	// Version is the driver's token for the marker as it stood at this observation.
	Version string
	// Settings is what a [Configurer] saw of its settings, kept here for its own Diff.
	Settings any

	// Exempt is why a group's mode passes over it, such as "it is a one-off container".
	// Holds bind it all the same, and so does an entry of its own.
	Exempt string
	// Project names the set of sandboxes that another tool deploys together, such as a
	// Compose project. Interim marks a sandbox that exists only while that tool is at work.
	Project string
	Interim bool

	// ReplicaLabels are the keys of the Labels that it shares with its replicas alone.
	ReplicaLabels []string

	// Partial is set by Observe when the fields below take an Inspect to fill in.
	Partial bool
	// StoppedAt is when a Suspended or Expired sandbox last stopped, by the back end's clock.
	// It is never earlier than the truth, and zero if not known or if it has never run.
	StoppedAt time.Time
	// StartedAt is when a Running sandbox last started, by the back end's clock. It is never
	// earlier than the truth, and zero if not known.
	StartedAt time.Time
	// Grace is the back end's own grace period.
	Grace time.Duration
	// Storage says where the files are, one place an entry.
	Storage []string
	// Survives says what a suspend does, such as "keeps files; loses processes".
	Survives string
	// Transient is why a stop would destroy the sandbox, such as "it was started with --rm".
	Transient string
	// Owner is another controller that runs the sandbox, such as "Docker Swarm".
	Owner string
	// OwnerYields is set if marking an Active hold takes the sandbox away from its Owner.
	OwnerYields bool
	// Health is the result of its health check. Completed is set if it has run, exited
	// with status 0, and is still stopped.
	Health    Health
	Completed bool
	// Revival is a setting that could start it unasked, such as "restart policy always".
	Revival string
	// Disposal is a setting that could delete it unasked, such as "shutdownPolicy Delete".
	Disposal string
	// Warnings are facts that a person should hear of, such as a volume that was replaced.
	Warnings []string
}

// Frozen reports whether the observation shows that nothing runs until a client thaws it.
func (s Sandbox) Frozen() bool { return s.Phase == schema.Paused && !s.Asleep }

// Stopped reports whether the observation shows that nothing runs. Paused is not stopped.
func (s Sandbox) Stopped() bool {
	switch s.Phase {
	case schema.Suspended, schema.Expired, schema.Missing:
		return true
	case schema.Failed, schema.Deleting:
		return s.Idle
	default:
		return false
	}
}
