package main

import (
	"context"
	"errors"
	"time"

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/internal/base/wait"
)

const (
	// checkEvery is how often a watcher checks that its state is usable. A state that stays locked for
	// lockedPatience counts as unusable.
	checkEvery     = time.Second
	lockedPatience = 5 * time.Second
	// tidyEvery is how often a watcher prunes and indexes its history, and removes old lock files.
	tidyEvery = time.Hour
)

// keepUp looks after the state until ctx ends.
func (w *watchRun) keepUp(ctx context.Context, space *workspace) {
	w.helpers.Go(func() { wait.Every(ctx, checkEvery, func() { w.check(ctx, space) }) })
	w.helpers.Go(func() { wait.Every(ctx, tidyEvery, func() { w.tidy(ctx, space) }) })
}

func (w *watchRun) check(ctx context.Context, space *workspace) {
	w.logProblem(space.audit.failure())
	w.monitor.Unsent(space.notifier.webhook.Unsent())
	bounded, cancel := context.WithTimeout(ctx, lockedPatience)
	defer cancel()
	err := space.store.Settle()
	if err == nil {
		err = space.store.Probe(bounded)
	}
	if ctx.Err() == nil {
		w.monitor.StateChecked(err)
	}
}

func (w *watchRun) tidy(ctx context.Context, space *workspace) {
	err := errors.Join(w.pruneHistory(ctx, space), space.store.IndexHistory(ctx), space.store.SweepLocks())
	if ctx.Err() == nil {
		w.logProblem(err)
	}
}

func parseRetention(value string) (time.Duration, error) {
	length, err := duration.Parse(value)
	if err != nil || length <= 0 {
		return 0, errors.New("write a duration above 0, such as 90d or 36h")
	}
	return length, nil
}

func (w *watchRun) pruneHistory(ctx context.Context, space *workspace) error {
	if w.keepHistory == 0 {
		return nil
	}
	pruned, err := space.store.Prune(ctx, w.now().Add(-w.keepHistory))
	if pruned > 0 {
		w.log.Info("pruned the history", "events", pruned)
	}
	return err
}

func (w *watchRun) logProblem(err error) {
	if err != nil {
		w.log.Error("problem", "error", err)
	}
}
