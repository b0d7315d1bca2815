// Package reconcile keeps sandboxes in their declared mode, and held ones down. It is
// sandhold's Go API: the command line and the server add nothing to its rules.
//
// Every operation has the same three stages. A survey gathers the files, the state and
// what the drivers observe into one subject for each sandbox. The planner, which does no
// I/O, turns a subject into steps. Jobs then take the steps, a sandbox to a job.
//
// Operations return a [Report] even when they fail, since one sandbox's failure does not
// stop the others. Their error joins the report's problems, warnings aside.
package reconcile

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Config is what a [Reconciler] works with. Store and Open are required.
type Config struct {
	Store *state.Store
	// Open returns the driver for a target. Drivers stay open until [Reconciler.Close].
	Open func(schema.Target) (drivers.Driver, error)
	// Origin is recorded with every hold and event.
	Origin schema.Origin
	// Parallelism bounds the sandboxes that change at once on one target. Zero allows
	// 32 stops or 8 starts, since a stop mostly waits and a start mostly works.
	Parallelism int
	Timeouts    Timeouts
	// Now is the clock for expiry, schedules and records. Nil means [time.Now].
	Now func() time.Time
	// Progress hears of each change as it begins, with no outcome, and as it ends.
	// Audit hears of each event once the state has it. Both are called concurrently.
	Progress func(Change)
	Audit    func(schema.Event)
}

// Timeouts bound the waits on a back end. A field that is zero has its default.
type Timeouts struct {
	// Call bounds one call that reads, or writes a marker or a setting. Default 15 s.
	Call time.Duration
	// Stop is how long a stop or a delete may take beyond its grace period. Default 30 s.
	Stop time.Duration
	// Resume is how long a sandbox may take to become Running. Default 5 min.
	Resume time.Duration
}

// Reconciler is safe for concurrent use, also beside others that share its state.
type Reconciler struct {
	config Config
	store  store
	pool   *pool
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
	return &Reconciler{config, config.Store, &pool{open: config.Open, drivers: map[schema.Target]drivers.Driver{}}}
}

// As returns a view of r that acts for someone else. It shares r's drivers.
func (r *Reconciler) As(origin schema.Origin) *Reconciler {
	view := *r
	view.config.Origin = origin
	return &view
}

// Close closes the drivers. The store is the caller's to close.
func (r *Reconciler) Close() error {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	var errs []error
	for _, driver := range r.pool.drivers {
		errs = append(errs, driver.Close())
	}
	clear(r.pool.drivers)
	return errors.Join(errs...)
}

func (r *Reconciler) now() time.Time { return r.config.Now().UTC().Truncate(time.Millisecond) }

// pool opens each target once.
type pool struct {
	open    func(schema.Target) (drivers.Driver, error)
	mu      sync.Mutex
	drivers map[schema.Target]drivers.Driver
}

func (p *pool) get(target schema.Target) (drivers.Driver, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if driver, ok := p.drivers[target]; ok {
		return driver, nil
	}
	driver, err := p.open(target)
	if err != nil {
		return nil, err
	}
	p.drivers[target] = driver
	return driver, nil
}
