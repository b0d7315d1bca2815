package reconcile

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// rediscover is how often a watcher without sound files asks the state for new targets.
const rediscover = 2 * time.Second

// WatchConfig is what [Reconciler.Watch] keeps applying, and whom it tells.
type WatchConfig struct {
	// Load reads the files: at the start, on each signal from Reload, and at each resync.
	Load   func(context.Context) schema.Desired
	Reload <-chan struct{}
	// Labels, Targets and HoldsDir are as in [Options].
	Labels   func(map[string]string) bool
	Targets  []string
	HoldsDir string
	// HoldsOnly enforces Active holds, and leaves all else alone.
	HoldsOnly bool
	// Resync is the longest time between two full passes. Default 1 min.
	Resync time.Duration

	// Surveyed gets every managed sandbox of a target after each pass, with the changes
	// still to be made, or nil once the target is no longer watched. The target "" stands
	// for the files. Acted gets the result of each job. Both are required, are called
	// concurrently, and must not block.
	Surveyed func(target string, report *Report)
	Acted    func(*Report)
}

// Watch applies the files until ctx ends: when they change, when a back end announces a
// change, when an expiry or a schedule falls due, and at each resync.
//
// A held sandbox that something else starts is killed at once, and recorded as a violation.
// Any other sandbox that keeps needing a change gets it less and less often.
func (r *Reconciler) Watch(ctx context.Context, config WatchConfig) {
	config.Resync = cmp.Or(config.Resync, time.Minute)
	if config.HoldsOnly {
		config.Labels = func(map[string]string) bool { return false }
	}
	var running sync.WaitGroup
	defer running.Wait()
	watchers := map[string]*watcher{}
	resync, discover := time.NewTicker(config.Resync), time.NewTicker(rediscover)
	defer resync.Stop()
	defer discover.Stop()

	desired := config.Load(ctx)
	for news := edited; ctx.Err() == nil; {
		sites, unknown := r.locate(ctx, desired, Scope{Targets: config.Targets})
		config.Surveyed("", merge(Failed(desired.Err), Failed(unknown)))
		kept := map[string]*watcher{}
		for _, s := range sites {
			id := s.target() + " " + s.Endpoint + " " + s.namespace("")
			w, known := watchers[id]
			if !known {
				w = r.newWatcher(ctx, &config, s.target())
				running.Go(w.run)
			}
			if kept[id] = w; !known || news != unchanged {
				w.brief(briefing{s, desired}, news == edited)
			}
		}
		for id, w := range watchers {
			if kept[id] == nil && unknown == nil {
				w.stop()
			} else {
				kept[id] = w
			}
		}
		watchers = kept

		tick := discover.C
		if desired.Err == nil && len(desired.Sandboxes) > 0 {
			tick = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
			news = unchanged
			continue
		case <-config.Reload:
		case <-resync.C:
		}
		previous := desired
		if desired, news = config.Load(ctx), edited; reflect.DeepEqual(desired, previous) {
			news = reread
		}
	}
}

// filesNews is what has become of the files since a watcher was last briefed.
type filesNews uint8

const (
	unchanged filesNews = iota
	reread
	edited
)
