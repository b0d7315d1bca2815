// Package reconcile keeps sandboxes in their declared mode, and held ones down. It is
// sandhold's Go API: the command line and the server add nothing to its rules.
//
// Every operation has the same three stages. A survey gathers the facts of each sandbox
// from the files, the state and the drivers. The rules, which do no I/O, turn those facts
// into steps. A transition then takes one sandbox's steps, and asks the rules again under
// that sandbox's lock. Each stage is a package under internal/.
//
// Operations return a [Report] even when they fail, since one sandbox's failure does not
// stop the others. Their error joins the report's problems, warnings aside.
package reconcile

import (
	"cmp"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/evidence"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/internal/transition"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Config is what a [Reconciler] works with. Store and Open are required.
type Config struct {
	Store *state.Store
	// Open returns the driver for a target. Drivers stay open until [Reconciler.Close].
	Open func(schema.Target) (drivers.Driver, error)
	// Drivers, if there are any, are the only ones that may be used. A name, a target or an
	// entry of another driver is an error. Active holds in the state are enforced all the same.
	Drivers []schema.Driver
	// Discover lets some operations look at the default targets of Docker, Podman, Kubernetes and
	// libvirt when there are no files, that is, when they are given the zero [schema.Desired].
	// These are the operations that place a hold, that end a hold by its ID, and that only read.
	Discover bool
	// Origin is recorded with every hold and event.
	Origin schema.Origin
	// Parallelism bounds the sandboxes that change at once on one target, apart from held
	// ones. Zero allows 32 stops or 8 starts, since a stop mostly waits and a start mostly works.
	Parallelism int
	Timeouts    Timeouts
	// EvidenceDir is where a hold saves what its stop would destroy. If it is empty, nothing is saved.
	EvidenceDir string
	// Now is the clock for expiry, schedules and records. Nil means [time.Now].
	Now func() time.Time
	// Progress is called twice for each change: without an outcome as it begins, and again as it
	// ends. Audit is called for each event once the state has it. Both are called concurrently,
	// from queues, so they delay no change. An operation waits for its calls before it returns,
	// unless one call takes over a second. If 50,000 calls are waiting, further ones are dropped,
	// and the report says so.
	Progress func(Change)
	Audit    func(schema.Event)
	// Notify, if set, is called in the same way for each hold, release, violation and unconfirmed stop.
	Notify func(Notification)
	// Announce also passes those notifications to each driver that is a [drivers.Announcer], after the stop.
	Announce bool
}

// Timeouts bound the waits on an engine. A field that is zero has its default.
type Timeouts struct {
	// Call bounds one call that reads, or writes a marker or a setting. Default 15 s.
	Call time.Duration
	// Stop is how long a stop or a delete may take beyond its grace period. Default 30 s.
	Stop time.Duration
	// Resume is how long a sandbox may take to become Running. Default 5 min.
	Resume time.Duration
}

// Scope says which sandboxes an operation is for. The zero value is all that the files
// declare, and all that are held on the targets that they use. With no files, or broken
// ones, it also takes in the targets that the state remembers.
type Scope struct {
	// Names are keys from the files, or addresses. Hold, Status and History also take a bare
	// name, a container's ID and pod/NAME, and fail for one that fits several sandboxes.
	Names []string
	// Labels, if set, chooses among the files' entries by their labels.
	Labels func(map[string]string) bool
	// Targets are used in place of those of the files.
	Targets []string
	// Match, if set, chooses among all sandboxes on the targets, declared or not.
	Match *schema.Match
	// Namespace, if set, confines the operation to that namespace, on the targets that have
	// namespaces. With [schema.AllNamespaces] the operation looks in every namespace, and fails if
	// that is forbidden. If Namespace is empty, the operation looks in the files' namespaces, and
	// also looks for holds in any others that it may read.
	Namespace string
	// PID, if set, chooses the sandbox that has this process, on the caller's machine. Only the
	// operations that take a bare name take a PID.
	PID int
}

func (s Scope) internal() survey.Scope {
	scope := survey.Scope{Names: s.Names, Labels: s.Labels, Targets: s.Targets, Match: s.Match, Namespace: s.Namespace, PID: s.PID}
	if s.Match != nil {
		scope.Namespace = cmp.Or(s.Namespace, s.Match.Namespace)
	}
	return scope
}

// Reconciler is safe for concurrent use, also beside others that share its state.
type Reconciler struct {
	config   Config
	store    journal.Store
	backends *backend.Pool
	evidence *evidence.Locker
	bounds   survey.Bounds
	told     *told
}

// New returns a Reconciler. It contacts nothing.
func New(config Config) *Reconciler {
	config.Timeouts = Timeouts{
		Call:   cmp.Or(config.Timeouts.Call, 15*time.Second),
		Stop:   cmp.Or(config.Timeouts.Stop, 30*time.Second),
		Resume: cmp.Or(config.Timeouts.Resume, 5*time.Minute),
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Progress == nil {
		config.Progress = func(Change) {}
	}
	if config.Audit == nil {
		config.Audit = func(schema.Event) {}
	}
	return &Reconciler{
		config: config, store: config.Store, backends: &backend.Pool{Open: config.Open, Timeout: config.Timeouts.Call},
		evidence: evidence.NewLocker(config.EvidenceDir, config.Store), told: newTold(),
	}
}

// As returns a view of r that acts for someone else. It shares r's drivers.
func (r *Reconciler) As(origin schema.Origin) *Reconciler {
	view := *r
	view.config.Origin = origin
	return &view
}

// Close closes the drivers. The store is the caller's to close.
func (r *Reconciler) Close() error { return r.backends.Close() }

func (r *Reconciler) now() time.Time { return r.config.Now().UTC().Truncate(time.Millisecond) }

func (r *Reconciler) surveyor() survey.Surveyor {
	return survey.Surveyor{Store: r.store, Backends: r.backends, Drivers: r.config.Drivers, Bounds: r.bounds, Discover: r.config.Discover}
}

func (r *Reconciler) runner(heard callbacks) batch.Runner {
	c := r.config
	return batch.Runner{Parallelism: c.Parallelism, Witness: r.witness(heard), Transitions: transition.Config{
		Journal:  &journal.Journal{Store: r.store, Origin: c.Origin, Now: r.now, Audit: heard.audit.Send},
		Progress: heard.progress.Send, StopTimeout: c.Timeouts.Stop, ResumeTimeout: c.Timeouts.Resume, Evidence: r.evidence,
	}}
}

// request returns a request with only the time and the actor filled in.
func (r *Reconciler) request() rules.Request {
	return rules.Request{Now: r.now(), Actor: text.Fit(r.config.Origin.Actor, schema.MaxActorBytes)}
}
