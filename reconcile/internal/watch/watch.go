// Package watch decides when to run: when the files change, when a back end announces a
// change, and when the clock says so. What is done then is the same as in an apply.
package watch

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// rediscover is how often a watcher without sound files asks the state for new targets.
const rediscover = 2 * time.Second

// Config is what [Run] works with. Package reconcile explains the fields that it shares.
type Config struct {
	Surveyor survey.Surveyor
	Runner   batch.Runner
	Scope    survey.Scope
	// Planner plans what the files ask for as of now.
	Planner func(schema.Desired) rules.Planner
	Now     func() time.Time

	Load     func(context.Context) schema.Desired
	Reload   <-chan struct{}
	Resync   time.Duration
	Surveyed func(target string, report *report.Report)
	Acted    func(*report.Report)
}

// Run keeps a watcher going for each endpoint, and gives each the latest files, until ctx ends.
func Run(ctx context.Context, config Config) {
	var running sync.WaitGroup
	defer running.Wait()
	resync, discover := time.NewTicker(config.Resync), time.NewTicker(rediscover)
	defer resync.Stop()
	defer discover.Stop()

	// From here on, Surveyed takes the ID of an endpoint.
	named := &names{surveyed: config.Surveyed}
	config.Surveyed = named.report
	watchers := map[string]*watcher{}
	desired := config.Load(ctx)
	for reread, edited := true, true; ctx.Err() == nil; {
		endpoints, unknown := config.Surveyor.Resolve(ctx, desired, config.Scope)
		named.assign(endpoints, unknown != nil)
		named.surveyed("", report.Merge(report.Failed(desired.Err), report.Failed(unknown)))
		inUse := map[string]bool{}
		for _, e := range endpoints {
			inUse[e.ID()] = true
			if watchers[e.ID()] == nil {
				w := newWatcher(ctx, &config, assignment{e, desired})
				watchers[e.ID()] = w
				running.Go(w.run)
			} else if reread {
				watchers[e.ID()].assign(assignment{e, desired}, edited)
			}
		}
		for id, w := range watchers {
			if !inUse[id] && unknown == nil {
				w.stop()
				delete(watchers, id)
			}
		}

		tick := discover.C
		if desired.Err == nil && len(desired.Sandboxes) > 0 {
			tick = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
			reread = false
			continue
		case <-config.Reload:
		case <-resync.C:
		}
		previous := desired
		desired = config.Load(ctx)
		reread, edited = true, !reflect.DeepEqual(desired, previous)
	}
}
