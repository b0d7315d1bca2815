package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/watch"
	"github.com/sandhold/sandhold/schema"
)

// WatchConfig is what [Reconciler.Watch] keeps applying, and whom it tells.
type WatchConfig struct {
	// Load reads the files: at the start, on each signal from Reload, and at each resync.
	Load   func(context.Context) schema.Desired
	Reload <-chan struct{}
	// Labels, Targets, Namespace and HoldsDir are as in [Options].
	Labels    func(map[string]string) bool
	Targets   []string
	Namespace string
	HoldsDir  string
	// HoldsOnly enforces Active holds, and leaves all else alone.
	HoldsOnly bool
	// Resync is the longest time between two full passes. Default 1 min.
	Resync time.Duration

	// Surveyed is called after each pass over a target, with every managed sandbox and the changes
	// still to be made. It gets nil once the target is no longer watched. The target "" stands for
	// the files. If a target's name has stood for several endpoints, all but the latest are called
	// "NAME (ENDPOINT)". Acted is called with the result of each job. Both are required, are called
	// concurrently, and must not block.
	Surveyed func(target string, report *Report)
	Acted    func(*Report)
}

// Watch applies the files until ctx ends: when they change, when an engine announces a
// change, when an expiry or a schedule falls due, and at each resync.
//
// A held sandbox that something else starts is killed at once, and recorded as a violation. If any
// other sandbox keeps needing a change, Watch waits longer before each try.
func (r *Reconciler) Watch(ctx context.Context, config WatchConfig) {
	opts := Options{Labels: config.Labels, Targets: config.Targets, Namespace: config.Namespace, HoldsDir: config.HoldsDir}
	if config.HoldsOnly {
		opts.Labels = func(map[string]string) bool { return false }
	}
	heard := r.newCallbacks(config.Acted)
	defer heard.flush()
	watch.Run(ctx, watch.Config{
		Surveyor: r.surveyor(), Runner: r.runner(heard), Scope: opts.scope(), Now: r.config.Now,
		Planner: func(desired schema.Desired) rules.Planner { return r.filesPlanner(desired, opts) },
		Load:    config.Load, Reload: config.Reload, Resync: cmp.Or(config.Resync, time.Minute),
		Surveyed: config.Surveyed, Acted: config.Acted,
	})
}
