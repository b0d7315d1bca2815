// Package drivers is the contract between sandhold and an engine.
//
// A driver observes, suspends, resumes and deletes sandboxes, and stores markers. It never plans, retries or
// decides anything about a hold. Package reconcile does that for every driver. Each thing that only some
// engines can do has an interface of its own, which [As] finds. Package drivertest checks a driver against
// this contract.
package drivers

import (
	"context"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Driver reaches one engine. Opening one must not contact the engine.
//
// Methods are called concurrently, always with a deadline, and must return soon after their context ends. An
// error means that the outcome is unknown, unless it wraps [ErrNoEffect]. A method that takes a [Sandbox]
// gets it from a recent Observe or Inspect, and acts on its native ID.
type Driver interface {
	// Info describes the engine without contacting it.
	Info() Info

	// Observe lists all the target's sandboxes and markers, and writes nothing. It should make a request for
	// each page of a list, not for each sandbox. Names are the sandboxes that the caller will look for. An
	// engine with namespaces lists their namespaces as well as its default namespace. See [Everywhere],
	// [WhereverHeld] and [DeniedError].
	Observe(ctx context.Context, names []string) (Snapshot, error)

	// Inspect reads all the fields of one sandbox, never from a cache. It looks by native ID if ref has one,
	// and otherwise by exact name or alias. If the engine itself says that this sandbox does not exist,
	// Inspect returns ref with the phase Missing and a nil error. No other failure may give Missing.
	Inspect(ctx context.Context, ref Ref) (Sandbox, error)

	// Markers reads every record that could bind sb, never from a cache. The phase of sb may be Missing. It
	// does no harm to return the records of other sandboxes too.
	Markers(ctx context.Context, sb Sandbox) ([]schema.Record, error)

	// Mark adds records to the marker. It never removes a record or moves a hold back to an earlier stage,
	// even if others write at the same time. It starts nothing. If a record is Active, Mark may ask for a
	// stop in the same write.
	//
	// Mark also stores the records' details beside the marker (see [EncodeDetails]), where Markers and
	// Observe find them. It never fails because the details cannot be stored.
	Mark(ctx context.Context, sb Sandbox, records []schema.Record) error

	// Suspend stops the sandbox and keeps its identity and storage. The sandbox gets the grace period to
	// exit. If the grace period is zero or the sandbox is frozen, Suspend kills it without letting it run
	// again. Suspend may return before the stop is complete. It succeeds on a sandbox that is already
	// stopping or stopped.
	//
	// If the caller could not inspect the sandbox, the phase of sb is Unknown and sb may have only a name.
	// The driver then inspects the sandbox itself. It never stops a sandbox that is Transient or has an
	// Owner.
	Suspend(ctx context.Context, sb Sandbox, grace time.Duration) error

	// Resume restores what [Disarmer] saved, and then starts a Suspended sandbox or thaws a frozen one. After
	// it succeeds, Inspect shows Starting or Running, unless the sandbox has gone down again. If the engine
	// allows, Resume fails with [ErrStale] when the marker is no longer at sb.Version.
	Resume(ctx context.Context, sb Sandbox) error

	// Delete removes the sandbox, in any phase, and the storage that only this sandbox uses. It succeeds if
	// the sandbox is already gone, and may return while the sandbox is Deleting. If the engine allows, Delete
	// fails with [ErrStale] as Resume does.
	Delete(ctx context.Context, sb Sandbox) error

	// Close frees connections. It leaves sandboxes as they are.
	Close() error
}

// Info is what is known of an engine without asking it.
type Info struct {
	// Endpoint identifies the engine, and holds are stored under it. One engine must always have the same
	// spelling, which contains no secrets. A target that has Endpoint as its Host reaches the same engine.
	Endpoint string
	// MarkersOutlive is set if markers are stored apart from their sandboxes, so that a Missing sandbox can
	// be marked. Otherwise a marker is deleted with its sandbox.
	MarkersOutlive bool
}

// Ref names a sandbox on its engine.
type Ref struct {
	Name string
	// NativeID is the engine's own identity for it. It survives a suspend.
	NativeID string
}

// Snapshot is a whole target at about one moment.
type Snapshot struct {
	Sandboxes []Sandbox
	Markers   []schema.Record
	// Notes has the target's notes, if the driver is a [Noter].
	Notes []Note
	// Searched lists, in order, the namespaces whose markers are all in Markers. If that is true of every
	// namespace, it has only [schema.AllNamespaces]. It is nil if the engine has no namespaces.
	Searched []string
}

// Sandbox is what a driver saw of one sandbox. Nothing in it says what is wanted.
type Sandbox struct {
	Ref
	// Alias is a second name that finds the sandbox. Holds are placed on Name.
	Alias string

	Phase schema.Phase
	// Idle is set for a Failed or Deleting sandbox in which nothing runs or will run.
	Idle bool
	// Asleep is set for a Paused sandbox that can wake by itself. See [Sandbox.Frozen].
	Asleep bool
	// Detail explains the phase in a few words, such as "exited with status 137".
	Detail     string
	Conditions []schema.Condition
	// Labels are the labels that the engine has for the sandbox.
	Labels map[string]string
	// ClaimLabels and PodLabels are the labels of its claim and of its pod template, on Kubernetes.
	ClaimLabels, PodLabels map[string]string
	// LivePodLabels are the labels of its pod, while it has a pod. As with MoreImages, a command finds the
	// sandbox by them, but a group does not.
	LivePodLabels map[string]string
	// Images are what it runs, as the engine names them: references, then IDs.
	Images []string
	// Command is what a start would run, quoted as for a shell. Only a [Creator] sets it.
	Command string
	// MoreImages are the images of its helpers, and image IDs that are known only while it runs. A command
	// finds the sandbox by these too. A group does not, because stopping the sandbox would then take it out
	// of the group.
	MoreImages []string
	// Created is when the sandbox was created, by the engine's clock. It is zero if not known.
	Created time.Time
	// Version is a token of the driver's choice that identifies the marker as it was at this observation.
	Version string
	// Settings is where a [Configurer] keeps the settings that it saw, for use by its own Diff.
	Settings any

	// Exempt says why a group's mode does not apply to the sandbox, such as "it is a one-off container".
	// Holds still bind the sandbox, and an entry that names it still applies.
	Exempt string
	// Project names the set of sandboxes that another tool deploys together, such as a
	// Compose project. Interim marks a sandbox that exists only while that tool is at work.
	Project string
	Interim bool

	// ReplicaLabels are the keys of those Labels that only the sandbox and its replicas share.
	ReplicaLabels []string

	// Partial is set by Observe if the fields below are filled in only by Inspect.
	Partial bool
	// StoppedAt is when a Suspended or Expired sandbox last stopped, by the engine's clock. It may be later
	// than the real time, but never earlier. It is zero if not known, or if the sandbox has never run.
	StoppedAt time.Time
	// StartedAt is when a Running sandbox last started, by the engine's clock. It may be later than the real
	// time, but never earlier. It is zero if not known.
	StartedAt time.Time
	// Grace is the engine's own grace period.
	Grace time.Duration
	// Storage says where the sandbox's files are. Each entry is one place.
	Storage []string
	// Survives says what a suspend does, such as "keeps files; loses processes".
	Survives string
	// Transient says why a stop would destroy the sandbox, such as "it was started with --rm".
	Transient string
	// Owner is another controller that runs the sandbox, such as "Docker Swarm".
	Owner string
	// OwnerYields is set if marking an Active hold takes the sandbox away from its Owner.
	OwnerYields bool
	// Health is the result of its health check. Completed is set if it has run, exited
	// with status 0, and is still stopped.
	Health    Health
	Completed bool
	// Revival is a setting with which the engine could start the sandbox on its own, such as "restart policy
	// always".
	Revival string
	// Disposal is a setting with which the engine could delete the sandbox on its own, such as
	// "shutdownPolicy Delete".
	Disposal string
	// Warnings are facts that a person should be told, such as that a volume was replaced.
	Warnings []string
}

// Frozen reports whether the observation shows that nothing runs until a client thaws the sandbox.
func (s Sandbox) Frozen() bool { return s.Phase == schema.Paused && !s.Asleep }

// Stopped reports whether the observation shows that nothing runs. A frozen sandbox is not stopped.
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
