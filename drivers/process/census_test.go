package process

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestAReusedPIDBringsNoOneIntoACensus(t *testing.T) {
	stranger := process{processID{PID: 50, Start: 900}, 1, 50, active}
	itsChild := process{processID{PID: 51, Start: 901}, 50, 50, active}
	r := run{Leader: processID{PID: 50, Start: 100}, Seen: []processID{{PID: 51, Start: 101}}}
	c := newTable([]process{stranger, itsChild}, func(int) []string { return nil }).census("T", r)
	if len(c.members)+len(c.suspects) != 0 {
		t.Errorf("%+v", c)
	}
}

func TestAZombieIsNoMemberButVouchesForItsSession(t *testing.T) {
	zombie := process{processID{PID: 50, Start: 100}, 1, 50, dead}
	orphan := process{processID{PID: 51, Start: 101}, 1, 50, active}
	c := newTable([]process{zombie, orphan}, func(int) []string { return nil }).census("T", run{Leader: zombie.processID})
	if !slices.Equal(c.members, []processID{orphan.processID}) {
		t.Errorf("%+v", c)
	}
}

func TestAProcessIsKnownByStartTimeAndBoot(t *testing.T) {
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	rig.Must(t, stranger.Start())
	p, err := readProcess(stranger.Process.Pid)
	rig.Must(t, err)
	boot, err := bootID()
	rig.Must(t, err)

	s, def := store{t.TempDir()}, definition{Name: "box", Workdir: "/box", Token: "T"}
	earlier := processID{p.PID, p.Start - 1}
	for _, r := range []run{{Boot: "an earlier one", Leader: p.processID}, {Boot: boot, Leader: earlier}} {
		rig.Must(t, writeJSON(s.runPath(def), r))
		if st, err := s.status(def, readTable); st.phase != schema.Suspended {
			t.Errorf("with %+v it is %s (%v)", r, st.phase, err)
		}
	}
	rig.Must(t, earlier.signal(syscall.SIGKILL))
	rig.Must(t, p.signal(syscall.SIGTERM))
	if err := stranger.Wait(); stranger.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("the stranger ended with %v", err)
	}
}
