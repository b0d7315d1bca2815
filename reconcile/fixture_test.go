package reconcile_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// yard is a Reconciler over one fake back end, the target "docker", whose calls it counts.
type yard struct {
	testing.TB
	*reconcile.Reconciler
	fake *drivertest.Fake
	path string

	mu     sync.Mutex
	calls  map[string]int
	events []schema.Event
	// fault, if set, runs before each call, and fails it with its error.
	fault func(context.Context, drivertest.Call) error
}

func newYard(t testing.TB) *yard {
	t.Helper()
	y := &yard{TB: t, fake: &drivertest.Fake{}, path: filepath.Join(t.TempDir(), "state.db"), calls: map[string]int{}}
	y.fake.Intercept = func(ctx context.Context, call drivertest.Call, next func() error) error {
		y.mu.Lock()
		y.calls[call.Method]++
		fault := y.fault
		y.mu.Unlock()
		if fault != nil {
			if err := fault(ctx, call); err != nil {
				return err
			}
		}
		return next()
	}
	y.Reconciler = y.over(func(schema.Target) drivers.Driver { return y.fake })
	return y
}

// over returns a Reconciler with the yard's state, and the given drivers.
func (y *yard) over(open func(schema.Target) drivers.Driver) *reconcile.Reconciler {
	store, err := state.Open(y.Context(), y.path)
	y.must(err)
	y.Cleanup(func() { y.must(store.Close()) })
	return reconcile.New(reconcile.Config{
		Store: store,
		Open:  func(target schema.Target) (drivers.Driver, error) { return open(target), nil },
		Audit: func(e schema.Event) {
			y.mu.Lock()
			defer y.mu.Unlock()
			y.events = append(y.events, e)
		},
	})
}

func (y *yard) must(err error) {
	y.Helper()
	if err != nil {
		y.Fatal(err)
	}
}

func (y *yard) inject(fault func(context.Context, drivertest.Call) error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.fault = fault
}

// drain returns the calls and the events since it was last called.
func (y *yard) drain() (map[string]int, []schema.Event) {
	y.mu.Lock()
	defer y.mu.Unlock()
	calls, events := y.calls, y.events
	y.calls, y.events = map[string]int{}, nil
	return calls, events
}

// add makes a running sandbox, and returns its entry.
func (y *yard) add(name string, mode schema.Mode) schema.Sandbox {
	y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Running})
	return schema.Sandbox{Key: name, Address: schema.Address{Target: "docker", Name: name}, Mode: mode}
}

// fleet makes n sandboxes that are as the result declares.
func (y *yard) fleet(n int) (desired schema.Desired) {
	for i := range n {
		desired.Sandboxes = append(desired.Sandboxes, y.add(fmt.Sprintf("box-%06d", i), schema.ModeRunning))
	}
	return desired
}

func (y *yard) hold(name string) {
	y.Helper()
	_, err := y.Hold(y.Context(), schema.Desired{}, reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"docker/" + name}}, Reason: "test"})
	y.must(err)
}

// force sets a phase, as another client or a crash would.
func (y *yard) force(name string, phase schema.Phase) {
	y.fake.Change(name, func(sb *drivers.Sandbox) { sb.Phase = phase })
}

func (y *yard) expect(name string, want schema.Phase) {
	y.Helper()
	if got := y.fake.Get(name).Phase; got != want {
		y.Fatalf("%s is %s, want %s", name, got, want)
	}
}

// watch runs a watcher until the test ends, and returns a way to edit its files.
func (y *yard) watch(config reconcile.WatchConfig, desired schema.Desired) (edit func(schema.Desired)) {
	reload := make(chan struct{})
	var mu sync.Mutex
	config.Reload, config.Acted = reload, func(*reconcile.Report) {}
	if config.Surveyed == nil {
		config.Surveyed = func(string, *reconcile.Report) {}
	}
	config.Load = func(context.Context) schema.Desired {
		mu.Lock()
		defer mu.Unlock()
		return desired
	}
	var running sync.WaitGroup
	running.Go(func() { y.Watch(y.Context(), config) })
	y.Cleanup(running.Wait)
	return func(next schema.Desired) {
		mu.Lock()
		desired = next
		mu.Unlock()
		reload <- struct{}{}
	}
}

func declaring(entries ...schema.Sandbox) schema.Desired { return schema.Desired{Sandboxes: entries} }
