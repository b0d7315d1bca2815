package reconcile_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// inBubble runs a test on a clock that jumps, and starts at midnight UTC on 1 January 2000.
func inBubble(t *testing.T, test func(*yard)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newYard(t)) })
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// rarely keeps a resync from passing for a wake-up.
func rarely() reconcile.WatchConfig { return reconcile.WatchConfig{Resync: 1000 * time.Hour} }

func TestWatchKillsEveryOutsideStartAtOnce(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", schema.ModeRunning)))
		y.hold("box")
		after(time.Second)
		y.drain()
		for range 50 {
			y.force("box", schema.Running)
			after(0)
			y.expect("box", schema.Suspended)
		}
		violations := 0
		_, events := y.drain()
		for _, e := range events {
			if e.Violation && e.Outcome == schema.Done {
				violations++
			}
		}
		if violations != 50 {
			t.Errorf("%d violations are on record", violations)
		}
	})
}

func TestWatchRetriesAHeldStopWithoutBackingOff(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", "")))
		y.hold("box")
		after(time.Second)
		y.inject(func(_ context.Context, call drivertest.Call) error {
			return map[string]error{"Suspend": errors.New("busy")}[call.Method]
		})
		y.force("box", schema.Running)
		after(5 * time.Minute)
		y.drain()
		after(time.Minute)
		if calls, _ := y.drain(); calls["Suspend"] < 45 || calls["Suspend"] > 75 {
			t.Errorf("%d stops in the sixth minute, want about one a second", calls["Suspend"])
		}
		y.inject(nil)
		after(2 * time.Second)
		y.expect("box", schema.Suspended)
	})
}

func TestWatchResumesACrashingSandboxLessAndLessOften(t *testing.T) {
	inBubble(t, func(y *yard) {
		box := y.add("box", schema.ModeRunning)
		edit := y.watch(rarely(), declaring(box))
		for range 3600 {
			y.force("box", schema.Suspended)
			after(time.Second)
		}
		// Nine doublings reach the longest pause, of five minutes.
		if calls, _ := y.drain(); calls["Resume"] < 18 || calls["Resume"] > 22 {
			t.Errorf("%d resumes in an hour", calls["Resume"])
		}
		y.force("box", schema.Suspended)
		box.Labels = map[string]string{"fixed": "yes"}
		edit(declaring(box))
		after(time.Second)
		y.expect("box", schema.Running)
	})
}

func TestWatchLetsNoSlowTransitionDelayAnother(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.inject(func(ctx context.Context, call drivertest.Call) error {
			if call.Method == "Suspend" && call.Name == "slow" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		slow, quick := y.add("slow", schema.ModeSuspended), y.add("quick", schema.ModeRunning)
		edit := y.watch(rarely(), declaring(quick, slow))
		after(time.Second)
		quick.Mode = schema.ModeSuspended
		edit(declaring(quick, slow))
		after(time.Second)
		y.expect("quick", schema.Suspended)
		y.expect("slow", schema.Running)
	})
}

func TestWatchWakesForTheClock(t *testing.T) {
	inBubble(t, func(y *yard) {
		window, err := schema.ParseWindow("02:00-03:00")
		y.must(err)
		expiring, scheduled := y.add("expiring", schema.ModeRunning), y.add("scheduled", "")
		expiring.ShutdownTime = time.Now().Add(time.Hour)
		scheduled.Schedule = &schema.Schedule{TimeZone: time.UTC, Running: []schema.Window{window}}
		y.watch(rarely(), declaring(expiring, scheduled))
		for _, change := range []struct {
			name     string
			from, to schema.Phase
		}{
			{"expiring", schema.Running, schema.Suspended},
			{"scheduled", schema.Suspended, schema.Running},
			{"scheduled", schema.Running, schema.Suspended},
		} {
			after(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour - time.Second)))
			y.expect(change.name, change.from)
			after(2 * time.Second)
			y.expect(change.name, change.to)
		}
	})
}

func TestWatchWithBrokenFilesOrHoldsOnlyJustEnforcesHolds(t *testing.T) {
	for _, holdsOnly := range []bool{false, true} {
		inBubble(t, func(y *yard) {
			desired := declaring(y.add("down", schema.ModeRunning), y.add("held", schema.ModeRunning), y.add("up", schema.ModeSuspended))
			if !holdsOnly {
				desired.Err = errors.New("broken")
			}
			y.force("down", schema.Suspended)
			y.hold("held")
			y.force("held", schema.Running)
			y.watch(reconcile.WatchConfig{HoldsOnly: holdsOnly}, desired)
			after(5 * time.Minute)
			y.expect("down", schema.Suspended)
			y.expect("held", schema.Suspended)
			y.expect("up", schema.Running)
		})
	}
}

func TestWatchWithNoFilesFindsTheTargetOfANewHold(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.add("box", "")
		config := rarely()
		config.HoldsOnly = true
		y.watch(config, schema.Desired{})
		after(time.Minute)
		y.hold("box")
		y.force("box", schema.Running)
		after(3 * time.Second)
		y.expect("box", schema.Suspended)
	})
}

func TestWatchResyncsWhenEventsAreLost(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.inject(func(ctx context.Context, call drivertest.Call) error {
			if call.Method == "Watch" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		y.watch(reconcile.WatchConfig{}, declaring(y.add("box", schema.ModeRunning)))
		after(time.Second)
		y.force("box", schema.Suspended)
		after(50 * time.Second)
		y.expect("box", schema.Suspended)
		after(10 * time.Second)
		y.expect("box", schema.Running)
	})
}

func TestAnIdleWatcherWritesNothing(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(reconcile.WatchConfig{}, y.fleet(1000))
		y.hold("box-000007")
		after(30 * time.Second)
		y.drain()
		stored := func() string {
			db, err := os.ReadFile(y.path)
			y.must(err)
			wal, err := os.ReadFile(y.path + "-wal")
			y.must(err)
			return string(db) + string(wal)
		}
		before := stored()
		after(10 * time.Minute)
		if calls, events := y.drain(); len(calls) != 1 || calls["Observe"] != 10 || len(events) > 0 || stored() != before {
			t.Errorf("calls %v, events %v, state changed: %t", calls, events, stored() != before)
		}
	})
}

func TestWatchWakesWhenABackOffEnds(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", schema.ModeRunning)))
		for _, pause := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second} {
			y.force("box", schema.Suspended)
			after(pause/2 + 200*time.Millisecond)
			y.expect("box", schema.Running)
		}
	})
}

func TestWatchDoesNotKeepProbingAGuard(t *testing.T) {
	inBubble(t, func(y *yard) {
		guarded := y.fake.WithGuard()
		y.Reconciler = y.over(func(schema.Target) drivers.Driver { return guarded })
		y.add("box", "")
		y.hold("box")
		y.drain()
		y.watch(reconcile.WatchConfig{HoldsOnly: true}, schema.Desired{})
		after(30 * time.Minute)
		if calls, _ := y.drain(); calls["Probe"] != 1 {
			t.Errorf("%d probes in half an hour", calls["Probe"])
		}
	})
}

func TestWatchRepeatsAStopThatDoesNotLastLessAndLessOften(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.watch(rarely(), declaring(y.add("box", schema.ModeSuspended)))
		for range 120 {
			y.force("box", schema.Running)
			after(time.Second)
		}
		if calls, _ := y.drain(); calls["Suspend"] < 6 || calls["Suspend"] > 8 {
			t.Errorf("%d stops in two minutes", calls["Suspend"])
		}
	})
}

func TestWatchDeletesACrashingSandboxOnTime(t *testing.T) {
	inBubble(t, func(y *yard) {
		box := y.add("box", schema.ModeRunning)
		box.ShutdownTime, box.ShutdownPolicy = time.Now().Add(80*time.Second), schema.Delete
		y.watch(rarely(), declaring(box))
		for range 79 {
			y.force("box", schema.Suspended)
			after(time.Second)
		}
		after(2 * time.Second)
		if calls, _ := y.drain(); calls["Delete"] != 1 {
			t.Errorf("the calls were %v", calls)
		}
	})
}

func TestWatchTriesAHoldThatCannotBeRecordedOnceASecond(t *testing.T) {
	inBubble(t, func(y *yard) {
		box := y.add("box", "")
		edit := y.watch(rarely(), declaring(box))
		after(time.Second)
		y.lockState()
		edit(declaring(filing(box, schema.Active)))
		after(time.Minute)
		if calls, _ := y.drain(); calls["Inspect"] < 30 || calls["Inspect"] > 65 || calls["Suspend"] > 0 {
			t.Errorf("the calls of a minute were %v", calls)
		}
	})
}

func TestWatchPlacesTheHoldOfEitherKeyThatMeansASandbox(t *testing.T) {
	inBubble(t, func(y *yard) {
		box := y.add("box", "")
		twin := filing(box, schema.Active)
		twin.Key = "twin"
		y.watch(rarely(), declaring(box, twin))
		after(time.Second)
		y.expect("box", schema.Suspended)
	})
}

func TestWatchDropsItsOldFilesWhenItsTargetCannotBeResolved(t *testing.T) {
	inBubble(t, func(y *yard) {
		box := y.add("box", schema.ModeRunning)
		box.Address.Target = "lab"
		desired := declaring(box)
		desired.Targets = map[string]schema.Target{"lab": {Driver: schema.Docker}}
		config := rarely()
		config.Targets = []string{"lab", "typo"}
		engines := map[string]drivers.Driver{"": y.fake, "unix:///elsewhere": &drivertest.Fake{Endpoint: "elsewhere"}}
		y.Reconciler = y.over(func(target schema.Target) drivers.Driver { return engines[target.Host] })
		edit := y.watch(config, desired)
		after(time.Second)
		edit(schema.Desired{Targets: map[string]schema.Target{"lab": {Driver: schema.Docker, Host: "unix:///elsewhere"}}})
		after(time.Second)
		y.force("box", schema.Suspended)
		after(time.Minute)
		y.expect("box", schema.Suspended)
	})
}
