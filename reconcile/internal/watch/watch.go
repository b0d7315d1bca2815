// Package watch decides when to run: when the files change, when an engine announces a
// change, and when the clock says so. What is done then is the same as in an apply.
package watch

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	// statePoll is how often the watcher checks whether another process has written to the state.
	// That is the only way to learn of a hold that could not reach its engine.
	statePoll = time.Second
	// firstLoadPatience is how long the watcher waits for its first reading of the files, before it
	// enforces the recorded holds without them.
	firstLoadPatience = 500 * time.Millisecond
)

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

// supervisor keeps a watcher going for each endpoint.
type supervisor struct {
	config   Config
	names    *names
	watchers map[string]*watcher
	running  sync.WaitGroup
}

// Run gives each endpoint's watcher the latest files, until ctx ends.
func Run(ctx context.Context, config Config) {
	s := &supervisor{config: config, names: &names{surveyed: config.Surveyed}, watchers: map[string]*watcher{}}
	s.config.Surveyed = s.names.report // From here on, Surveyed takes the ID of an endpoint.
	s.config.Surveyor.Store = journal.Impatient(config.Surveyor.Store)
	defer s.running.Wait()
	loaded := make(chan schema.Desired)
	s.running.Go(func() { s.keepLoading(ctx, loaded) })

	// Until they have been read, the files count as broken, so only recorded holds are enforced.
	desired := schema.Desired{Err: report.Problemf(report.CodeInvalidFiles, "the files are still being read, so only the recorded holds are enforced")}
	select {
	case <-ctx.Done():
		return
	case desired = <-loaded:
	case <-time.After(firstLoadPatience):
	}
	lastSerial := s.lastSerial(ctx)
	s.assign(ctx, desired, true)
	poll := time.NewTicker(statePoll)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-loaded:
			s.assign(ctx, next, !reflect.DeepEqual(next, desired))
			desired = next
		case <-poll.C:
			if serial := s.lastSerial(ctx); serial != lastSerial {
				lastSerial = serial
				s.assign(ctx, desired, false)
			}
		}
	}
}

// keepLoading reads the files at once, and again on each signal and at each resync. It has
// a goroutine of its own, since a runaway CUE file can take half a minute.
func (s *supervisor) keepLoading(ctx context.Context, loaded chan<- schema.Desired) {
	resync := time.NewTicker(s.config.Resync)
	defer resync.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case loaded <- s.config.Load(ctx):
		}
		select {
		case <-ctx.Done():
		case <-s.config.Reload:
		case <-resync.C:
		}
	}
}

// lastSerial changes with each event in the state. It is 0 if the state cannot be read.
func (s *supervisor) lastSerial(ctx context.Context) int64 {
	serial, _ := journal.Read(ctx, s.config.Surveyor.Store, (*state.Tx).LastSerial) // A pass reports the error.
	return serial
}

// assign finds the endpoints anew, and has the watcher of each make a pass.
func (s *supervisor) assign(ctx context.Context, desired schema.Desired, edited bool) {
	endpoints, unresolved := s.config.Surveyor.Resolve(ctx, desired, s.config.Scope)
	inUse := map[string]bool{}
	for _, e := range endpoints {
		inUse[e.ID()] = true
	}
	for id, w := range s.watchers {
		switch e := w.endpoint(); {
		case inUse[id]:
		case unresolved != nil, e.Recalled && w.holdsAny() && !slices.ContainsFunc(endpoints, e.SamePlace):
			// The state has lost the target, and only this watcher still knows of it.
			endpoints = append(endpoints, e)
		default:
			w.stop()
			delete(s.watchers, id)
		}
	}
	s.names.assign(endpoints)
	s.names.surveyed("", report.Merge(report.OfFiles(desired), report.Failed(unresolved), s.unwatched(ctx, endpoints)))
	for _, e := range endpoints {
		if w := s.watchers[e.ID()]; w != nil {
			if inUse[e.ID()] {
				w.assign(assignment{e, desired}, edited)
			} else if unresolved != nil { // Its files may be out of date, so it only enforces the recorded holds.
				w.assign(assignment{e, schema.Desired{Err: unresolved}}, true)
			}
			backend.Nudge(w.due)
			continue
		}
		w := newWatcher(ctx, &s.config, assignment{e, desired})
		s.watchers[e.ID()] = w
		s.running.Go(w.run)
	}
}
