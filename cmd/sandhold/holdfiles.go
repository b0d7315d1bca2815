package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
	"github.com/sandhold/sandhold/state"
)

// filesPatience is how long a hold by address waits for the files. Ordinary files with a thousand sandboxes
// load well within that time, so the hold can still use their keys and grace periods.
const filesPatience = 250 * time.Millisecond

var errFilesSlow = errors.New("the files are slow to load, so this hold did not wait for all of them")

// filesForHold returns the files that readAll loads. If readAll is slow, and the hold can find its sandboxes
// without the files, filesForHold returns the part that is known so far. It then leaves readAll running.
func (a *app) filesForHold(ctx context.Context, store *state.Store, scope reconcile.Scope, readAll func() schema.Desired) schema.Desired {
	targets, byAddress := targetsNamedBy(scope)
	if !byAddress {
		return readAll()
	}
	all := inBackground(readAll)
	select {
	case desired := <-all:
		return desired
	case <-time.After(filesPatience):
	}

	var remembered []state.Target
	_ = store.Read(state.Urgent(ctx), func(tx *state.Tx) (err error) { // The hold reports a state that cannot be read.
		remembered, err = tx.Targets()
		return err
	})
	// What is slow is usually CUE, so try to load the YAML and JSON files without it.
	glimpse := inBackground(func() load.Glimpse { return load.WithoutCUE(ctx, a.loadOptions()) })
	turnOver := time.After(filesPatience)
	var known load.Glimpse
	for {
		select {
		case desired := <-all:
			return desired
		case known = <-glimpse:
		case <-turnOver:
		}
		// Keep waiting while a target is in doubt. A guess could stop a sandbox of the same name on another
		// engine.
		inDoubt := slices.ContainsFunc(targets, func(target string) bool { return !canPlace(target, known, remembered) })
		if !inDoubt {
			return schema.Desired{Targets: known.Targets, Sandboxes: known.Sandboxes, Err: errFilesSlow}
		}
	}
}

// targetsNamedBy returns the targets that the scope names, and whether it needs no others. A key, a label, a
// bare name, a pod or a process names no target, so only the files can say where to look for it.
func targetsNamedBy(scope reconcile.Scope) (targets []string, byAddress bool) {
	targets = slices.Clone(scope.Targets)
	for _, name := range scope.Names {
		address, err := schema.ParseAddress(name)
		if err != nil || scope.Namespace != "" {
			return nil, false
		}
		targets = append(targets, address.Target)
	}
	return targets, scope.Labels == nil && (scope.PID == 0 || len(targets) > 0)
}

// canPlace reports whether it is clear where a target is, before all the files have loaded.
func canPlace(name string, known load.Glimpse, remembered []state.Target) bool {
	if _, found := (schema.Desired{Targets: known.Targets}).Target(name); found && known.HasAllTargets {
		return true
	}
	latest := slices.IndexFunc(remembered, func(t state.Target) bool { return t.Name == name })
	declared, isDeclared := known.Targets[name]
	return latest >= 0 && (!isDeclared || declared == remembered[latest].Target)
}

func inBackground[T any](work func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- work() }()
	return result
}
