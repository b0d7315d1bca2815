package process

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func tableOf(all ...process) *table {
	t := newTable()
	for _, p := range all {
		t.add(p, signs{})
	}
	return t
}

var box = definition{Name: "box", Workdir: "/box", Token: "T"}

func TestAReusedPIDBringsNoOneIntoACensus(t *testing.T) {
	stranger := process{processID: processID{PID: 50, Start: 900}, parent: 1, session: 50, state: active}
	itsChild := process{processID: processID{PID: 51, Start: 901}, parent: 50, session: 50, state: active}
	r := run{Leader: processID{PID: 50, Start: 100}, Seen: []processID{{PID: 51, Start: 101}}}
	c := tableOf(stranger, itsChild).census(box, r)
	if len(c.members)+len(c.suspects) != 0 {
		t.Errorf("%+v", c)
	}
}

func TestAZombieIsNoMemberButVouchesForItsSession(t *testing.T) {
	zombie := process{processID: processID{PID: 50, Start: 100}, parent: 1, session: 50, state: dead}
	orphan := process{processID: processID{PID: 51, Start: 101}, parent: 1, session: 50, state: active}
	c := tableOf(zombie, orphan).census(box, run{Leader: zombie.processID})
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

	s, def := store{t.TempDir()}, box
	earlier := processID{p.PID, p.Start - 1}
	runs := []run{{Boot: "an earlier one", Leader: p.processID}, {Boot: boot, Leader: earlier}}
	if initStart() != 0 {
		runs = append(runs, run{Boot: boot, Init: initStart() - 1, Leader: p.processID})
	}
	for _, r := range runs {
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
