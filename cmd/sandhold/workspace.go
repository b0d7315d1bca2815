package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
	"github.com/sandhold/sandhold/state"
)

// workspace is the state and the drivers, open for one command.
type workspace struct {
	*reconcile.Reconciler
	store    *state.Store
	audit    *auditLog
	notifier *notifier
	// abandoned counts work that the command has cancelled. The command waits for that work to end before it
	// exits.
	abandoned sync.WaitGroup
}

// outcome is what a command that used a workspace has to show.
type outcome struct {
	report *reconcile.Report
	view
}

// inWorkspace makes the body of a command that needs a workspace.
func (a *app) inWorkspace(do func(ctx context.Context, w *workspace, args []string) (outcome, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		progress := render.NewProgress(a.stderr, a.fancy(a.stderr))
		config := reconcile.Config{Discover: true}
		if a.format != asJSON {
			config.Progress = progress.Change
		}
		w, err := a.openWorkspace(cmd.Context(), config)
		if err != nil {
			return err
		}
		defer w.close() // What the result shows may be read from the state as it is printed.
		result, err := do(cmd.Context(), w, args)
		progress.Stop()
		unsent, auditErr := w.notifier.flush(), w.audit.close()
		if err != nil {
			return errors.Join(err, auditErr)
		}
		if auditErr != nil {
			result.report.Problems = append(result.report.Problems, reconcile.Failed(auditErr).Problems...)
		}
		if unsent != nil {
			result.report.Problems = append(result.report.Problems, *unsent)
		}
		a.finish(cmd, result)
		return nil
	}
}

// finish concludes a command that may have been interrupted halfway.
func (a *app) finish(cmd *cobra.Command, result outcome) {
	if cause := context.Cause(cmd.Context()); cause != nil && result.report.Err() != nil {
		result.cutShort = fmt.Errorf("%w; run %s again to finish", cause, cmd.Name())
	}
	a.conclude(result.report, result.view)
}

func (a *app) openWorkspace(ctx context.Context, config reconcile.Config) (*workspace, error) {
	path, err := a.stateFile()
	if err != nil {
		return nil, err
	}
	config.Origin = a.origin()
	if config.Store, err = state.Open(context.WithoutCancel(ctx), path); err != nil {
		return nil, err
	}
	audit, also := newAuditLog(a.auditPath), config.Audit
	config.Audit = func(e schema.Event) {
		audit.append(e)
		if also != nil {
			also(e)
		}
	}
	config.Open = func(target schema.Target) (drivers.Driver, error) { return a.open(target, a.getenv) }
	config.Drivers, config.EvidenceDir = a.drivers, filepath.Join(filepath.Dir(path), "evidence")
	config.Now, config.Parallelism, config.Timeouts = a.now, a.parallelism, a.timeouts
	notifier := a.newNotifier(&config)
	return &workspace{Reconciler: reconcile.New(config), store: config.Store, audit: audit, notifier: notifier}, nil
}

// close reports no errors. Every write is on disk by now, so a failure to close does not change the result.
func (w *workspace) close() {
	w.abandoned.Wait()
	_ = w.Close()
	_ = w.store.Close()
}

func (a *app) stateFile() (string, error) {
	if path := cmp.Or(a.statePath, a.getenv("SANDHOLD_STATE")); path != "" {
		return path, nil
	}
	// A relative XDG_STATE_HOME is ignored, as its specification says. It could lead into the checkout.
	for _, dir := range []string{a.getenv("XDG_STATE_HOME"), filepath.Join(a.getenv("HOME"), ".local", "state")} {
		if filepath.IsAbs(dir) {
			return filepath.Join(dir, "sandhold", "state.db"), nil
		}
	}
	return "", errors.New("neither HOME nor XDG_STATE_HOME is set, so sandhold does not know where to keep its state database: pass --state")
}

func (a *app) loadOptions() load.Options {
	opts := load.Options{Paths: a.files, Stdin: a.stdin, Tags: a.tags, Drivers: a.drivers, Now: a.now()}
	if self, err := os.Executable(); err == nil {
		opts.Worker = []string{self, workerName}
	}
	return opts
}

// requireFiles loads the files. Finding none is an error in the result.
func (a *app) requireFiles(ctx context.Context) schema.Desired {
	return load.Files(ctx, a.loadOptions())
}

// optionalFiles is for commands that can go by the state and the markers alone.
func (a *app) optionalFiles(ctx context.Context) schema.Desired {
	desired := a.requireFiles(ctx)
	if errors.Is(desired.Err, load.ErrNoFiles) {
		return schema.Desired{}
	}
	if desired.Targets == nil { // Even files that declare nothing keep sandhold from trying the user's own engines.
		desired.Targets = map[string]schema.Target{}
	}
	return desired
}

func (a *app) scope(names []string) reconcile.Scope {
	return reconcile.Scope{Names: names, Labels: a.selector.chooses, Namespace: a.namespace.value()}
}
