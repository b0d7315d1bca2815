package process_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

// hopper starts its successor and exits, about once a millisecond. It ends when its count
// runs out or its file is removed, so it cannot outlive a failed test.
const hopper = `trap '' TERM; echo >> beats; [ "$1" -gt 0 ] && /bin/sh hop $(($1 - 1)) &`

// startHopper runs the hopper with only the signs named, and waits until it has lost its parent.
func (f fixture) startHopper(signs string) drivers.Sandbox {
	f.Helper()
	rig.Must(f, os.Mkdir(f.path("box"), 0o700))
	rig.Must(f, os.WriteFile(f.path("box", "hop"), []byte(hopper), 0o600))
	sb := f.start(`"$0" escape ` + signs + ` '/bin/sh hop 100000'; exec sleep 600`)
	f.awaitBeats()
	return sb
}

func (f fixture) beats() int64 {
	info, err := os.Stat(f.path("box", "beats"))
	if err != nil {
		return 0
	}
	return info.Size()
}

func (f fixture) awaitBeats() {
	f.Helper()
	before := f.beats()
	rig.Eventually(f, func() error {
		if f.beats() < before+3 {
			return errors.New("the worker does not run")
		}
		return nil
	})
}

func (f fixture) expectNoBeats() {
	f.Helper()
	before := f.beats()
	time.Sleep(200 * time.Millisecond)
	if after := f.beats(); after != before {
		f.Fatalf("the worker ran %d more times", after-before)
	}
}

// expectContained freezes, thaws and stops a sandbox whose worker writes beats.
func (f fixture) expectContained(sb drivers.Sandbox) {
	f.Helper()
	rig.Must(f, f.Freeze(f.Context(), sb))
	f.expectNoBeats()
	rig.Must(f, f.Resume(f.Context(), f.expect("box", schema.Paused)))
	f.awaitBeats()
	rig.Must(f, f.Suspend(f.Context(), sb, 50*time.Millisecond))
	f.expectNoBeats()
	f.expect("box", schema.Suspended)
}

func TestAWorkerThatKeepsForkingIsContained(t *testing.T) {
	t.Run("with a keeper and no sign", func(t *testing.T) {
		f := setup(t)
		f.expectContained(f.startHopper("nothing"))
	})
	t.Run("with no keeper and one sign", func(t *testing.T) {
		f := setup(t)
		sb := f.startHopper("environment")
		f.dropKeeper()
		if warnings := f.inspect("box").Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "without a keeper") {
			t.Errorf("the warnings are %q", warnings)
		}
		f.expectContained(sb)
	})
}

func TestAnOrphanWithNoSignStillBelongs(t *testing.T) {
	f := setup(t)
	f.start(`exec "$0" escape nothing`)
	child := f.pid("child.pid")
	rig.Eventually(t, func() error {
		if sb := f.inspect("box"); sb.Phase != schema.Failed || !strings.Contains(sb.Detail, fmt.Sprint("left PID ", child)) {
			return fmt.Errorf("it is %s (%s)", sb.Phase, sb.Detail)
		}
		return nil
	})
	rig.Must(t, f.Delete(t.Context(), f.inspect("box")))
	if syscall.Kill(child, 0) == nil {
		t.Error("the orphan outlived the sandbox")
	}
}

func TestOnlySIGKILLPartsASandboxFromItsKeeper(t *testing.T) {
	f := setup(t)
	sb := f.start(`for s in HUP INT QUIT ABRT SEGV USR1 PIPE TERM TSTP STOP; do kill -$s $PPID; done; echo > sent; ` + forever)
	f.written("sent")
	rig.Must(t, f.Suspend(t.Context(), sb, time.Hour))
	f.expect("box", schema.Suspended)
}

func TestAKilledKeeperLeavesTheStopUnconfirmedUntilSomeoneVouches(t *testing.T) {
	f := setup(t)
	sb := f.start("sleep 600 & echo > ready; exec sleep 600")
	f.written("ready")
	f.killKeeper()
	if warnings := f.expect("box", schema.Running).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "was killed") {
		t.Errorf("the warnings are %q", warnings)
	}

	advice := regexp.MustCompile(`was killed.* remove (\S+) and try again`)
	for _, err := range []error{f.Freeze(t.Context(), sb), f.Suspend(t.Context(), sb, time.Hour), f.Delete(t.Context(), sb)} {
		if !strings.Contains(fmt.Sprint(err), "keeper was killed") {
			t.Errorf("got %v, want the cause", err)
		}
	}
	f.awaitStill()
	sb = f.expect("box", schema.Failed)
	if sb.Stopped() {
		t.Error("it counts as stopped")
	}
	f.refused(f.Resume(t.Context(), sb), "was killed")

	rig.Must(t, os.Remove(advice.FindStringSubmatch(sb.Detail)[1]))
	rig.Must(t, f.Resume(t.Context(), f.expect("box", schema.Suspended)))
	if warnings := f.expect("box", schema.Running).Warnings; len(warnings) > 0 {
		t.Errorf("the next run has the warnings %q", warnings)
	}
}

func TestACommandThatStopsItselfDoesNotPassForFrozen(t *testing.T) {
	f := setup(t)
	sb := f.start("sleep 600 & kill -STOP $$; exec sleep 600")
	rig.Eventually(t, func() error {
		if sb := f.expect("box", schema.Running); !strings.Contains(sb.Detail, "other processes run") {
			return errors.New(sb.Detail)
		}
		return nil
	})

	// The same picture, with the thaw on record, is a resume that was cut short.
	run := f.readRun()
	run["thawing"] = true
	f.writeRun(run)
	f.expect("box", schema.Failed)

	rig.Must(t, f.Freeze(t.Context(), sb))
	f.expect("box", schema.Paused)
	if processrig.RunsIn(t, f.path("box")) {
		t.Error("the child still runs")
	}
}

func TestAProcessCannotHideBehindItsName(t *testing.T) {
	f := setup(t)
	sb := f.start(`printf ') Z\nState:\tT' > /proc/$$/comm; while [ -e "$PWD" ]; do echo >> beats; sleep 0.01; done`)
	f.awaitBeats()
	f.expect("box", schema.Running)
	f.expectContained(sb)
}

// A shell starts its commands with vfork, and cannot stop while it waits there for a stopped child.
func TestAFreezeMayLandInsideVfork(t *testing.T) {
	f := setup(t)
	sb := f.start(`while [ -e "$PWD" ]; do sleep 0; done`)
	for range 20 {
		rig.Must(t, f.Freeze(t.Context(), sb))
		if processrig.RunsIn(t, f.path("box")) {
			t.Fatal("a process still runs")
		}
		rig.Must(t, f.Resume(t.Context(), f.expect("box", schema.Paused)))
	}
}
