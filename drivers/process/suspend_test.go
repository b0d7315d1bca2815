package process_test

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

const stubborn = "trap 'echo > asked' TERM; echo > ready; while :; do sleep 1 & wait; done"

func TestWithoutAKeeperAChildWithAnyOneSignIsStopped(t *testing.T) {
	signs := []string{"session", "parent", "environment"}
	if runtime.GOOS == "linux" {
		signs = append(signs, "output", "descriptor")
	}
	for _, sign := range signs {
		t.Run(sign, func(t *testing.T) {
			f := setup(t)
			script := `"$0" escape ` + sign + "; echo > escaped; " + forever
			if sign == "parent" {
				script = `echo > escaped; "$0" escape parent`
			}
			sb := f.start(script)
			f.written("escaped")
			f.written("child.pid")
			f.dropKeeper()
			rig.Must(t, f.Suspend(t.Context(), sb, 200*time.Millisecond))
			f.expect("box", schema.Suspended)
			f.awaitStill()
		})
	}
}

func TestALeaderThatLeavesChildrenIsFailed(t *testing.T) {
	f := setup(t)
	f.start("sleep 600 &")
	sb := f.await(schema.Failed)
	if sb.Stopped() {
		t.Error("it counts as stopped")
	}
	f.refused(f.Resume(t.Context(), sb), "suspend it first")
	rig.Must(t, f.Suspend(t.Context(), sb, time.Hour))
	f.expect("box", schema.Suspended)
	f.awaitStill()
}

func TestWithoutAKeeperAChildThatMayBeAStrangerIsSparedAndNotOverlooked(t *testing.T) {
	weakSigns := []string{"session"}
	if runtime.GOOS == "linux" {
		weakSigns = append(weakSigns, "workdir")
	}
	for _, sign := range weakSigns {
		t.Run(sign, func(t *testing.T) {
			f := setup(t)
			sb := f.start(`echo $$ > pid; "$0" escape ` + sign + "; echo > escaped; exec sleep 600")
			f.written("escaped")
			child, leader := f.pid("child.pid"), f.pid("pid")
			t.Cleanup(func() { _ = syscall.Kill(-child, syscall.SIGKILL) })
			f.dropKeeper()
			rig.Must(t, syscall.Kill(leader, syscall.SIGKILL))
			f.awaitReaped(leader)

			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			if err := f.Suspend(ctx, sb, 0); err == nil || !processrig.RunsIn(t, f.path("box")) {
				t.Errorf("Suspend gives %v, or signalled the child", err)
			}
			f.expect("box", schema.Failed)
		})
	}
}

func TestSomeoneWhoOpensTheLogIsNotAMember(t *testing.T) {
	f := setup(t)
	sb := f.start(forever)
	log, err := os.OpenFile(sb.Storage[1], os.O_WRONLY|os.O_APPEND, 0)
	rig.Must(t, err)
	defer log.Close()
	outsider := exec.CommandContext(t.Context(), "sleep", "600")
	outsider.Stdout, outsider.Dir = log, f.dir
	rig.Must(t, outsider.Start())
	t.Cleanup(func() { _ = outsider.Wait() })

	rig.Must(t, f.Suspend(t.Context(), sb, 0))
	f.expect("box", schema.Suspended)
	if !processrig.RunsIn(t, f.dir) {
		t.Error("the outsider was stopped")
	}
}

func TestOnlyAGracefulStopOfARunningSandboxRunsItsHandler(t *testing.T) {
	for name, c := range map[string]struct {
		grace         time.Duration
		frozen, asked bool
	}{
		"graceful": {grace: time.Hour, asked: true},
		"no grace": {},
		"paused":   {grace: time.Hour, frozen: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			sb := f.start("trap 'echo > asked; exit' TERM; mkfifo never; echo > ready; while :; do read -r _ <> never; done")
			f.written("ready")
			if c.frozen {
				rig.Must(t, f.Freeze(t.Context(), sb))
			}
			rig.Must(t, f.Suspend(t.Context(), sb, c.grace))
			f.expect("box", schema.Suspended)
			if asked := exists(f.path("box", "asked")); asked != c.asked {
				t.Errorf("the handler ran: %t", asked)
			}
		})
	}
}

func TestASlowStopBlocksNothingAndSparesTheNextRun(t *testing.T) {
	f := setup(t)
	sb := f.start(stubborn)
	f.written("ready")
	slow := make(chan error, 1)
	go func() { slow <- f.Suspend(t.Context(), sb, time.Hour) }()
	f.written("asked")

	f.hold(sb)
	rig.Must(t, f.Suspend(t.Context(), sb, 0))
	rig.Must(t, f.Resume(t.Context(), f.expect("box", schema.Suspended)))
	rig.Must(t, <-slow)
	f.expect("box", schema.Running)
}

func TestFreezeStopsChildrenToo(t *testing.T) {
	f := setup(t)
	sb := f.start("sleep 600 & echo > ready; " + forever)
	f.written("ready")
	rig.Must(t, f.Freeze(t.Context(), sb))
	f.awaitStill()
	rig.Must(t, f.Resume(t.Context(), f.expect("box", schema.Paused)))
	f.expect("box", schema.Running)
}
