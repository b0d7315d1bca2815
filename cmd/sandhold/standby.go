package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"sync"
	"sync/atomic"

	"github.com/sandhold/sandhold/internal/front/leader"
	"github.com/sandhold/sandhold/reconcile"
)

// watchInTurn applies the files while this replica holds the lease. Until then it is a standby,
// and enforces only holds. A standby must do that much: a hold that its API accepted may exist
// in no other state, and its state has to learn of releases before their markers are deleted.
func (w *watchRun) watchInTurn(ctx context.Context, space *workspace) error {
	host, _ := os.Hostname()
	identity := cmp.Or(host, "sandhold") + "-" + rand.Text()[:8]
	w.log.Info("waiting for the lease", "lease", w.lease, "identity", identity)
	w.monitor.SetStandby(true)

	following, leading := w.config, w.config
	following.HoldsOnly = true
	leading.Surveyed = func(target string, report *reconcile.Report) {
		w.config.Surveyed(target, report)
		if target != "" {
			w.standby.over.Store(true)
		}
	}
	err := leader.Run(ctx, w.lease, w.getenv, leader.Replica{
		Identity: identity,
		Warn:     w.logProblem,
		Follow:   func(ctx context.Context) { space.Watch(ctx, following) },
		Lead: func(ctx context.Context) error {
			w.monitor.SetStandby(false)
			w.watch(ctx, space, leading)
			return nil
		},
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// standbyView is what a standby's API streams. The standby's own passes see only held sandboxes.
type standbyView struct {
	// over is set once the replica has surveyed a target as the leader.
	over atomic.Bool

	mu        sync.Mutex
	sandboxes []reconcile.Status
	// outdated is closed by the first pass after sandboxes was read.
	outdated <-chan struct{}
}

// sandboxes returns every managed sandbox, and a channel that is closed once there is a later view.
// A standby asks the engines, once after each pass however many streams are open.
func (w *watchRun) sandboxes(ctx context.Context, space *workspace) ([]reconcile.Status, <-chan struct{}) {
	leads := w.lease == "" || w.standby.over.Load()
	seen, later := w.monitor.Sandboxes()
	if leads {
		return seen, later
	}
	view := &w.standby
	view.mu.Lock()
	defer view.mu.Unlock()
	if view.outdated != later {
		scope := reconcile.Scope{Labels: w.config.Labels, Targets: w.config.Targets, Namespace: w.config.Namespace}
		report, _ := space.Status(ctx, w.config.Load(ctx), reconcile.StatusRequest{Scope: scope, Held: w.config.HoldsOnly})
		view.sandboxes, view.outdated = report.Sandboxes, later
	}
	return view.sandboxes, later
}
