package reconcile_test

// These tests keep promise 8. Each blocks some other work for good, and sees a hold finish.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// blockStops makes every stop hang, apart from that of the named sandbox.
func (y *yard) blockStops(except string) {
	y.inject(func(ctx context.Context, call drivertest.Call) error {
		if call.Method == "Suspend" && call.Name != except {
			<-ctx.Done()
		}
		return ctx.Err()
	})
}

// inBackground runs work until the test ends.
func (y *yard) inBackground(work func()) {
	var running sync.WaitGroup
	running.Go(work)
	y.Cleanup(running.Wait)
}

// lockState keeps the state locked until the test ends, as another process might.
func (y *yard) lockState() {
	other, err := state.Open(y.Context(), y.path)
	y.must(err)
	y.inBackground(func() {
		_ = other.Write(y.Context(), func(*state.Tx) error { <-y.Context().Done(); return nil })
		_ = other.Close()
	})
	after(0)
}

func TestEveryMarkerOfAHoldLandsBeforeAnyStopAndNoStopWaitsForAnother(t *testing.T) {
	inBubble(t, func(y *yard) {
		desired := y.fleet(90)
		var mu sync.Mutex
		var calls []string
		y.inject(func(ctx context.Context, call drivertest.Call) error {
			mu.Lock()
			calls = append(calls, call.Method)
			mu.Unlock()
			if call.Method == "Suspend" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		everything := reconcile.Scope{Labels: func(map[string]string) bool { return true }}
		y.inBackground(func() { _, _ = y.Hold(y.Context(), desired, reconcile.HoldRequest{Scope: everything, Reason: "test"}) })
		after(time.Millisecond)
		counts, _ := y.drain()
		mu.Lock()
		defer mu.Unlock()
		if counts["Mark"] != 90 || counts["Suspend"] != 90 || slices.Contains(calls[slices.Index(calls, "Suspend"):], "Mark") {
			t.Errorf("the calls were %v", calls)
		}
	})
}

func TestOneMarkerThatHangsKeepsNoOtherSandboxRunning(t *testing.T) {
	inBubble(t, func(y *yard) {
		desired := declaring(filing(y.add("quick", ""), schema.Active), filing(y.add("stuck", ""), schema.Active))
		y.inject(func(ctx context.Context, call drivertest.Call) error {
			if call.Method == "Mark" && call.Name == "stuck" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		y.inBackground(func() { _, _ = y.Converge(y.Context(), desired, reconcile.Options{}) })
		after(time.Second)
		y.expect("quick", schema.Suspended)
	})
}

// terse is a back end whose listing leaves out what would revive a sandbox.
type terse struct{ drivers.Driver }

func (d terse) Unwrap() drivers.Driver { return d.Driver }

func (d terse) Observe(ctx context.Context, partitions []string) (drivers.Snapshot, error) {
	snapshot, err := d.Driver.Observe(ctx, partitions)
	for i := range snapshot.Sandboxes {
		snapshot.Sandboxes[i].Partial, snapshot.Sandboxes[i].Revival = true, ""
	}
	return snapshot, err
}

func TestOneInspectionThatHangsKeepsBackNoMarkerAndNoOtherStop(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.Reconciler = y.over(func(schema.Target) drivers.Driver { return terse{y.fake} })
		desired := declaring(y.add("quick", ""), y.add("stuck", ""))
		y.fake.Change("quick", func(sb *drivers.Sandbox) { sb.Revival = "restart policy always" })
		y.inject(func(ctx context.Context, call drivertest.Call) error {
			if call.Method == "Inspect" && call.Name == "stuck" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		everything := reconcile.Scope{Labels: func(map[string]string) bool { return true }}
		y.inBackground(func() { _, _ = y.Hold(y.Context(), desired, reconcile.HoldRequest{Scope: everything, Reason: "test"}) })
		after(time.Millisecond)
		y.expect("quick", schema.Suspended)
		if calls, _ := y.drain(); calls["Mark"] != 2 || y.fake.Get("quick").Revival != "" {
			t.Errorf("the calls were %v, and they left %+v", calls, y.fake.Get("quick"))
		}
	})
}

func TestWatchKillsAnOutsideStartWhileOtherStopsHang(t *testing.T) {
	inBubble(t, func(y *yard) {
		desired := y.fleet(450) // More holds than there are slots for their stops.
		for i, entry := range desired.Sandboxes {
			if desired.Sandboxes[i].Mode = schema.ModeSuspended; i < 410 {
				desired.Sandboxes[i] = filing(entry, schema.Active)
			}
		}
		y.add("box", "")
		y.hold("box")
		y.blockStops("box")
		y.watch(rarely(), desired)
		after(time.Second)
		y.force("box", schema.Running)
		after(0)
		y.expect("box", schema.Suspended)
	})
}

func TestWatchEnforcesRecordedHoldsWhileItsFilesLoad(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.add("box", "")
		y.hold("box")
		y.force("box", schema.Running)
		config := reconcile.WatchConfig{Surveyed: func(string, *reconcile.Report) {}, Acted: func(*reconcile.Report) {}}
		config.Load = func(ctx context.Context) schema.Desired {
			<-ctx.Done()
			return schema.Desired{Err: ctx.Err()}
		}
		y.inBackground(func() { y.Watch(y.Context(), config) })
		after(time.Second)
		y.expect("box", schema.Suspended)
	})
}

// markPast leaves more Closed holds in the markers than one transaction stores.
func (y *yard) markPast() (past []schema.Record) {
	for i := range 600 {
		past = append(past, schema.Record{Name: fmt.Sprint("old-", i), Hold: schema.Hold{ID: "h", State: schema.Closed}})
	}
	y.must(y.fake.Mark(y.Context(), drivers.Sandbox{}, past))
	return past
}

func TestAnotherProcessHoldsWhileThePastIsLearned(t *testing.T) {
	inBubble(t, func(y *yard) {
		past, desired := y.markPast(), declaring(y.add("box", ""))
		learner := y.over(func(schema.Target) drivers.Driver { return y.fake })
		y.inBackground(func() { _, _ = learner.Converge(y.Context(), desired, reconcile.Options{}) })
		after(0)
		y.hold("box")
		y.expect("box", schema.Suspended)
		after(time.Second)
		_, events := y.drain()
		held := slices.IndexFunc(events, func(e schema.Event) bool { return e.Address.Name == "box" })
		if held <= 0 || held >= len(past) || len(events) != 3+len(past) {
			t.Errorf("the hold is event %d of %d", held, len(events))
		}
	})
}

func TestStopsComeBeforeThePastIsLearned(t *testing.T) {
	y := newYard(t)
	past := y.markPast()
	_, err := y.Converge(t.Context(), declaring(filing(y.add("box", ""), schema.Active)), reconcile.Options{})
	y.must(err)
	_, events := y.drain()
	stopped := slices.IndexFunc(events, func(e schema.Event) bool { return e.Action == schema.ActionSuspend && e.Outcome == schema.Done })
	if stopped != 2 || len(events) != 3+len(past) {
		t.Errorf("the stop ended as event %d of %d", stopped, len(events))
	}
}

func (y *yard) removeState() {
	y.must(errors.Join(os.Remove(y.path), os.RemoveAll(y.path+"-wal"), os.RemoveAll(y.path+"-shm")))
}

func TestWatchKeepsEveryTargetWithAHoldWhenItsStateIsDeleted(t *testing.T) {
	inBubble(t, func(y *yard) {
		other := &drivertest.Fake{Endpoint: "other"}
		other.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running})
		y.add("box", "")
		y.Reconciler = y.over(func(target schema.Target) drivers.Driver {
			return map[schema.Driver]drivers.Driver{schema.Docker: y.fake, schema.Podman: other}[target.Driver]
		})
		_, err := y.Hold(y.Context(), schema.Desired{}, reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"docker/box", "podman/box"}}, Reason: "test"})
		y.must(err)
		config := rarely()
		config.HoldsOnly = true
		y.watch(config, schema.Desired{})
		after(5 * time.Second)
		y.removeState()
		for range 3 {
			for _, engine := range []*drivertest.Fake{y.fake, other} {
				engine.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Running })
				if after(10 * time.Second); engine.Get("box").Phase != schema.Suspended {
					t.Fatalf("the held sandbox on %q runs", engine.Endpoint)
				}
			}
		}
		if report, _ := y.Status(y.Context(), schema.Desired{}, reconcile.StatusRequest{}); len(report.Sandboxes) != 2 {
			t.Errorf("the new state leads to %d sandboxes", len(report.Sandboxes))
		}
	})
}

func TestWatchEnforcesMarkersWhateverBecomesOfItsState(t *testing.T) {
	for name, spoil := range map[string]func(*yard){
		"deleted": (*yard).removeState,
		"emptied": func(y *yard) { y.must(os.Truncate(y.path, 0)) },
		"corrupt": func(y *yard) {
			y.removeState()
			y.must(os.WriteFile(y.path, []byte("this is no database, though it is long enough to have a header"), 0o600))
		},
		"locked": (*yard).lockState,
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(y *yard) {
				y.add("box", "")
				y.hold("box")
				config := rarely()
				config.HoldsOnly = true
				y.watch(config, schema.Desired{})
				after(5 * time.Second)
				spoil(y)
				for _, patience := range []time.Duration{3 * time.Second, time.Second, time.Second} {
					after(10 * time.Second)
					y.force("box", schema.Running)
					after(patience)
					y.expect("box", schema.Suspended)
				}
			})
		})
	}
}

func TestWatchStartsNothingWithoutItsState(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", schema.ModeRunning)))
		after(5 * time.Second)
		y.must(os.WriteFile(y.path+".new", []byte("this is no database, though it is long enough to have a header"), 0o600))
		y.must(os.Rename(y.path+".new", y.path))
		y.force("box", schema.Suspended)
		after(time.Minute)
		y.expect("box", schema.Suspended)
		y.must(os.Remove(y.path))
		after(2 * time.Second)
		y.expect("box", schema.Running)
	})
}

func TestWatchEnforcesAHoldThatReachedOnlyTheState(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", schema.ModeRunning)))
		after(time.Minute)
		down := &drivertest.Fake{Intercept: func(context.Context, drivertest.Call, func() error) error { return errors.New("down") }}
		cutOff := y.over(func(schema.Target) drivers.Driver { return down })
		request := reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"docker/box"}}, Reason: "test"}
		if report, _ := cutOff.Hold(y.Context(), schema.Desired{}, request); !report.Sandboxes[0].Held {
			t.Fatal(report.Problems)
		}
		after(2 * time.Second)
		y.expect("box", schema.Suspended)
	})
}

func TestWatchEnforcesANewHoldAsSoonAsItsTargetIsBack(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", schema.ModeRunning)))
		after(time.Minute)
		y.inject(func(context.Context, drivertest.Call) error { return errors.New("down") })
		request := reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"docker/box"}}, Reason: "test"}
		if report, _ := y.Hold(y.Context(), schema.Desired{}, request); !report.Sandboxes[0].Held {
			t.Fatal(report.Problems)
		}
		after(10 * time.Minute)
		y.expect("box", schema.Running)
		y.inject(nil)
		after(2 * time.Second)
		y.expect("box", schema.Suspended)
	})
}

func TestMarkersThatHangKeepNoLaterSandboxRunning(t *testing.T) {
	inBubble(t, func(y *yard) {
		desired := y.fleet(200)
		for i, entry := range desired.Sandboxes {
			desired.Sandboxes[i] = filing(entry, schema.Active)
		}
		y.inject(func(ctx context.Context, call drivertest.Call) error {
			if call.Method == "Mark" && call.Name != "box-000100" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		y.inBackground(func() { _, _ = y.Converge(y.Context(), desired, reconcile.Options{}) })
		after(time.Second)
		y.expect("box-000100", schema.Suspended)
	})
}

// replacingHold releases the sandbox's holds, and places another.
func (y *yard) replacingHold(entry schema.Sandbox) schema.Sandbox {
	_, err := y.Converge(y.Context(), declaring(filing(entry, schema.Active)), reconcile.Options{})
	y.must(err)
	entry = filing(entry, schema.Released)
	entry.Holds = append(entry.Holds, schema.DeclaredHold{Hold: schema.Hold{ID: "next", Reason: "test"}})
	y.force(entry.Key, schema.Running)
	return entry
}

func TestAHoldBesideOtherStepsDoesNotWaitForTheCountOfChanges(t *testing.T) {
	inBubble(t, func(y *yard) {
		hung := &drivertest.Fake{Endpoint: "hung", Intercept: func(ctx context.Context, _ drivertest.Call, _ func() error) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		r := y.over(func(target schema.Target) drivers.Driver {
			return map[schema.Driver]drivers.Driver{schema.Docker: y.fake, schema.Podman: hung}[target.Driver]
		})
		desired := declaring(y.replacingHold(y.add("box", "")), schema.Sandbox{Key: "far", Address: schema.Address{Target: "podman", Name: "far"}})
		done := make(chan *reconcile.Report)
		go func() {
			report, _ := r.Converge(y.Context(), desired, reconcile.Options{MaxChanges: new(5)})
			done <- report
		}()
		after(time.Second)
		y.expect("box", schema.Suspended)
		var rows []string
		for _, change := range (<-done).Changes {
			rows = append(rows, fmt.Sprint(change.Action, " ", change.Outcome))
		}
		if slices.Sort(rows); !slices.Equal(rows, []string{"hold done", "release done", "suspend done"}) {
			t.Errorf("the rows are %q", rows)
		}
	})
}

// pondering is a back end that never says whether a release is allowed, or its guard in force.
type pondering struct {
	drivers.Driver
	drivers.Guarder
}

func (p pondering) Unwrap() drivers.Driver { return p.Driver }

func (pondering) MayMark(ctx context.Context, _ drivers.Sandbox, _ []schema.Record) error {
	<-ctx.Done()
	return ctx.Err()
}

func (pondering) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	<-ctx.Done()
	return drivers.GuardStatus{}, ctx.Err()
}

func TestAHoldWaitsForNeitherTheRightToReleaseNorAGuardsCheck(t *testing.T) {
	inBubble(t, func(y *yard) {
		old, first, second := y.add("old", ""), y.add("first", ""), y.add("second", "")
		_, err := y.Converge(y.Context(), declaring(filing(old, schema.Active)), reconcile.Options{})
		y.must(err)
		y.Reconciler = y.over(func(schema.Target) drivers.Driver { return pondering{Driver: y.fake} })
		y.inBackground(func() {
			_, _ = y.Converge(y.Context(), declaring(filing(old, schema.Released), filing(first, schema.Active)), reconcile.Options{})
		})
		after(time.Second)
		y.expect("first", schema.Suspended)

		edit := y.watch(rarely(), declaring(second))
		after(time.Second)
		edit(declaring(filing(second, schema.Active)))
		after(time.Second)
		y.expect("second", schema.Suspended)
	})
}
