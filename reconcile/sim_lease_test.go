package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// The times of a scenario of leases. Moves come on whole ticks, give or take a few calls, so
// many of them race each other and the moment at which the sandbox falls idle.
const (
	leaseTick      = 2 * time.Second
	simIdleAfter   = 2 * leaseTick
	simMaxAge      = 6 * leaseTick
	slowestCall    = 300 * time.Millisecond
	ordinaryCall   = 8 * time.Millisecond
	scenarioLength = time.Minute
)

// TestSimulationOfLeases races leases against idle stops, holds and crashes, on machines that
// share no state. Like a container, the sandbox shows as Running until its grace period is over.
func TestSimulationOfLeases(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		w := &leaseWorld{fake: &drivertest.Fake{}, grace: oneOf(t, leaseTick+time.Second, 0), boot: oneOf(t, 0, 0, simIdleAfter+time.Second)}
		w.entry = schema.Sandbox{Key: "a", Address: schema.Address{Target: "docker", Name: "a"}, MaxAge: oneOf(t, 0, 0, simMaxAge)}
		policy := oneOf(t, "idle", "idle", "night", "both")
		if policy != "night" {
			w.entry.IdleAfter = simIdleAfter
		}
		if policy != "idle" { // The clock starts on a Saturday.
			monday, err := schema.ParseWindow("Mon")
			if err != nil {
				t.Fatal(err)
			}
			w.entry.Schedule = &schema.Schedule{TimeZone: time.UTC, Running: []schema.Window{monday}}
		}
		moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) leaseMove {
			return leaseMove{
				Kind: oneOf(t, "lease", "lease", "lease", "renew", "renew", "renew", "wake", "apply", "apply", "apply a saved plan", "watch", "watch",
					"end", "hold", "hold and release", "close", "outside start"),
				Machine: oneOf(t, 0, 1), Ticks: oneOf(t, 0, 0, 1, 1, 2), Offset: time.Duration(rapid.IntRange(0, 8).Draw(t, "offset")) * ordinaryCall,
				For: oneOf(t, simIdleAfter, simIdleAfter, 4*simIdleAfter), Fault: oneOf(t, "", "", "", "slow", "killed", "refused", "lost reply"),
				Nth: rapid.IntRange(0, 9).Draw(t, "nth"),
			}
		}), 3, 10).Draw(t, "moves")
		var err error
		w.dir, err = os.MkdirTemp(root, "") //nolint:usetesting // One for each scenario, removed as it ends.
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(w.dir)
		rapid.SyncTest(t, func(*rapid.T) { w.play(moves) })
		if err := w.model.verdict(); err != nil {
			t.Fatal(err)
		}
	})
}

type leaseMove struct {
	Kind           string
	Machine, Ticks int
	Offset, For    time.Duration
	// Fault strikes the Nth call of the move's run.
	Fault string
	Nth   int
}

type leaseWorld struct {
	fake        *drivertest.Fake
	entry       schema.Sandbox
	grace, boot time.Duration
	dir         string
	stores      [2]*state.Store
	model       leaseModel
	// landing are the calls that are on their way, whether or not their sender lives.
	landing sync.WaitGroup
}

func (w *leaseWorld) files(context.Context) schema.Desired {
	return schema.Desired{Sandboxes: []schema.Sandbox{w.entry}}
}

func (w *leaseWorld) play(moves []leaseMove) {
	for i := range w.stores {
		store, err := state.Open(context.Background(), filepath.Join(w.dir, fmt.Sprint(i)))
		if err != nil {
			w.model.broken = err
			return
		}
		defer store.Close()
		w.stores[i] = store
	}
	w.model.begin(w.entry)
	w.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "a"}, Phase: schema.Running, Created: time.Now(), StartedAt: time.Now()})
	ctx, end := context.WithTimeout(context.Background(), scenarioLength)
	defer end()
	server, life := w.newRun(ctx, -1, leaseMove{Machine: 1})
	lessor := server.NewLessor(life, LessorConfig{Load: w.files})

	var running sync.WaitGroup
	ticks := 0
	for i, m := range moves {
		ticks += m.Ticks
		at := time.Duration(ticks)*leaseTick + m.Offset + time.Duration(i)*time.Microsecond
		running.Go(func() {
			time.Sleep(at)
			run, ctx := w.newRun(ctx, i, m)
			w.make(ctx, run, m, func(req LeaseRequest) (*Report, error) { return lessor.Lease(life, server, req) })
		})
	}
	running.Wait()
	end()
	time.Sleep(10 * time.Minute)
	w.landing.Wait()

	last, ctx := w.newRun(context.Background(), -2, leaseMove{})
	_, _ = last.Converge(ctx, w.files(ctx), Options{})
	w.model.settled(w.fake.Get("a"))
	_, _ = last.Converge(ctx, w.files(ctx), Options{})
}

// make tells the model what is asked for and what is answered.
func (w *leaseWorld) make(ctx context.Context, run *Reconciler, m leaseMove, viaServer func(LeaseRequest) (*Report, error)) {
	files, scope := w.files(ctx), Scope{Names: []string{"a"}}
	lease := func(take func(LeaseRequest) (*Report, error), req LeaseRequest) {
		asked := time.Now()
		if done, err := take(req); err == nil {
			w.model.granted(asked, *req.For, done.Sandboxes[0], req.Wake)
		}
	}
	here := func(req LeaseRequest) (*Report, error) { return run.Lease(ctx, files, req) }
	switch m.Kind {
	case "lease":
		lease(here, LeaseRequest{Scope: scope, For: &m.For})
	case "renew", "wake":
		for range 4 {
			lease(viaServer, LeaseRequest{Scope: scope, For: &m.For, Wake: m.Kind == "wake"})
			time.Sleep(leaseTick / 4)
		}
	case "end":
		defer w.model.during(&w.model.ends)()
		_, _ = here(LeaseRequest{Scope: scope, End: true})
	case "apply":
		began := time.Now()
		if _, err := run.Converge(ctx, files, Options{}); err == nil {
			w.model.applied(began)
		}
	case "apply a saved plan":
		_, _ = run.Apply(ctx, planSavedEarlier(ctx, run, files))
	case "watch":
		run.Watch(ctx, WatchConfig{Load: w.files, Surveyed: func(string, *Report) {}, Acted: func(*Report) {}})
	case "hold", "hold and release":
		w.model.holding()
		done, _ := run.Hold(ctx, files, HoldRequest{Scope: scope, ID: "h", Reason: "leak"})
		if len(done.Sandboxes) == 1 && done.Sandboxes[0].Held && done.Sandboxes[0].MarkerConfirmed {
			w.model.held()
		}
		if m.Kind == "hold and release" {
			_, _ = run.Release(ctx, files, ReleaseRequest{Scope: scope, ID: "h"})
		}
	case "close":
		defer w.model.during(&w.model.resumes)()
		_, _ = run.Resume(ctx, files, ResumeRequest{Scope: scope})
	case "outside start":
		if w.fake.Get("a").Stopped() {
			w.fake.Change("a", func(sb *drivers.Sandbox) {
				sb.Phase, sb.StartedAt, sb.Health = schema.Running, time.Now(), drivers.HealthPassing
			})
			w.model.started(0)
		}
	}
}

func planSavedEarlier(ctx context.Context, run *Reconciler, files schema.Desired) *Plan {
	var saved bytes.Buffer
	plan, _ := run.Plan(ctx, files, Options{})
	_ = plan.Save(&saved)
	time.Sleep(leaseTick)
	plan, _ = run.LoadPlan(ctx, &saved, Options{})
	return plan
}

// leaseRun is one process: its driver and its state, neither of which it reaches once it is killed.
type leaseRun struct {
	*drivertest.Fake
	journal.Store
	world  *leaseWorld
	serial int
	move   leaseMove
	kill   context.CancelFunc
	calls  atomic.Int32
	killed atomic.Bool
}

func (w *leaseWorld) newRun(ctx context.Context, serial int, m leaseMove) (*Reconciler, context.Context) {
	ctx, kill := context.WithCancel(ctx)
	run := &leaseRun{Fake: w.fake, Store: w.stores[m.Machine], world: w, serial: serial, move: m, kill: kill}
	r := New(Config{Open: func(schema.Target) (drivers.Driver, error) { return run, nil }})
	r.store = run
	return r, ctx
}

func (r *leaseRun) Write(ctx context.Context, do func(*state.Tx) error) error {
	if r.killed.Load() {
		return errInjected
	}
	return r.Store.Write(ctx, do)
}

// call takes time each way. A request that has been sent lands, even if its sender is killed.
func (r *leaseRun) call(ctx context.Context, land func(context.Context) error) error {
	if r.killed.Load() || ctx.Err() != nil {
		return drivers.NoEffect(errInjected)
	}
	nth, fault := int(r.calls.Add(1))-1, ""
	if nth == r.move.Nth {
		fault = r.move.Fault
	}
	latency := time.Millisecond + time.Duration(crc32.ChecksumIEEE(fmt.Append(nil, r.serial, nth)))%(ordinaryCall/2)
	out := latency
	switch fault {
	case "refused":
		return drivers.NoEffect(errInjected)
	case "slow":
		out = slowestCall
	case "killed":
		r.killed.Store(true)
		r.kill()
	}
	reply := make(chan error, 1)
	r.world.landing.Go(func() {
		time.Sleep(out)
		err := land(context.WithoutCancel(ctx))
		time.Sleep(latency)
		reply <- err
	})
	select {
	case <-ctx.Done():
		return errInjected
	case err := <-reply:
		if fault == "lost reply" {
			return errInjected
		}
		return err
	}
}

func answer[T any](ctx context.Context, r *leaseRun, read func(context.Context) (T, error)) (none T, _ error) {
	var value T
	if err := r.call(ctx, func(ctx context.Context) (err error) { value, err = read(ctx); return err }); err != nil {
		return none, err
	}
	return value, nil
}

func (r *leaseRun) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	return answer(ctx, r, func(ctx context.Context) (drivers.Snapshot, error) { return r.Fake.Observe(ctx, names) })
}

func (r *leaseRun) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	return answer(ctx, r, func(ctx context.Context) (drivers.Sandbox, error) { return r.Fake.Inspect(ctx, ref) })
}

func (r *leaseRun) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	return answer(ctx, r, func(ctx context.Context) ([]schema.Record, error) { return r.Fake.Markers(ctx, sb) })
}

func (r *leaseRun) Notes(ctx context.Context, sb drivers.Sandbox) ([]drivers.Note, error) {
	return answer(ctx, r, func(ctx context.Context) ([]drivers.Note, error) { return r.Fake.Notes(ctx, sb) })
}

func (r *leaseRun) write(ctx context.Context, land func(context.Context) error) error {
	r.world.model.wrote()
	return r.call(ctx, land)
}

func (r *leaseRun) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	return r.write(ctx, func(ctx context.Context) error { return r.Fake.Mark(ctx, sb, records) })
}

func (r *leaseRun) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	return r.write(ctx, func(ctx context.Context) error { return r.Fake.EditNotes(ctx, sb, add, remove) })
}

func (r *leaseRun) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	w := r.world
	return r.write(ctx, func(ctx context.Context) error {
		if w.fake.Get("a").Stopped() {
			return nil
		}
		w.model.stopBegins()
		w.fake.Change("a", func(*drivers.Sandbox) {}) // As Docker does, it announces the signal.
		time.Sleep(min(grace, w.grace))
		w.model.stopped()
		return r.Fake.Suspend(ctx, sb, grace)
	})
}

func (r *leaseRun) Resume(ctx context.Context, _ drivers.Sandbox) error {
	w := r.world
	return r.write(ctx, func(context.Context) error {
		if !w.fake.Get("a").Stopped() {
			return nil
		}
		w.model.startedBySandhold()
		w.model.started(w.boot)
		began := time.Now()
		w.fake.Change("a", func(sb *drivers.Sandbox) {
			sb.Phase, sb.StartedAt, sb.Health = schema.Running, began, drivers.HealthPending
		})
		w.landing.Go(func() {
			time.Sleep(w.boot)
			w.fake.Change("a", func(sb *drivers.Sandbox) {
				if sb.StartedAt.Equal(began) {
					sb.Health = drivers.HealthPassing
				}
			})
		})
		return nil
	})
}

func (r *leaseRun) Delete(context.Context, drivers.Sandbox) error {
	r.world.model.deleted()
	return errors.ErrUnsupported
}
