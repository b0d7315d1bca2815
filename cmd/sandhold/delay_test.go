package main

// Each test here blocks some other work for good, and sees a hold finish.

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// fullPipe returns a named pipe that is open for reading, and has no room left.
func fullPipe(t *testing.T) *os.File {
	path := filepath.Join(t.TempDir(), "pipe")
	rig.Must(t, syscall.Mkfifo(path, 0o600))
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	rig.Must(t, err)
	for err == nil {
		_, err = syscall.Write(fd, []byte{0})
	}
	rig.Must(t, syscall.SetNonblock(fd, false))
	pipe := os.NewFile(uintptr(fd), path)
	t.Cleanup(func() { _ = pipe.Close() })
	return pipe
}

func TestOutputThatNobodyReadsKeepsNeitherAStopNorSIGTERMFromWorking(t *testing.T) {
	for _, command := range []string{"hold box --reason leak", "watch"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			engine, dir := processrig.Kinds()[0].Boot(t), t.TempDir()
			engine.Create(t, "box")
			declaration := engine.Declaration("box")
			declaration["target"] = "process"
			if command == "watch" {
				declaration["holds"] = map[string]any{"H1": map[string]any{"reason": "leak"}}
			}
			text, err := json.Marshal(map[string]any{"sandboxes": map[string]any{"box": declaration}})
			rig.Must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "sandboxes.json"), text, 0o600)))

			cmd := exec.CommandContext(t.Context(), "sandhold", append(strings.Fields(command), "--state", "state.db", "--audit-log", fullPipe(t).Name())...)
			cmd.Dir, cmd.Env = dir, append(rig.Env(t, engine.Env()...), "USER=ana", rig.QuickExit)
			cmd.Stdout, cmd.Stderr = fullPipe(t), fullPipe(t)
			rig.Must(t, cmd.Start())
			rig.Eventually(t, func() error {
				if engine.Running(t, "box") {
					return errors.New("it still runs")
				}
				return nil
			})
			rig.Must(t, cmd.Process.Signal(syscall.SIGTERM))
			if _ = cmd.Wait(); !cmd.ProcessState.Exited() {
				t.Errorf("it ended with %s", cmd.ProcessState)
			}
		})
	}
}

func TestASignalledCommandIsGivenLessThanFiveSeconds(t *testing.T) {
	if limit := exitPatience + lastWords; limit >= 5*time.Second {
		t.Errorf("it may take %s to end", limit)
	}
}

func TestAnAuditLogThatTakesNothingInIsReported(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "a")
	m.expect(exitError, "hold docker/a --reason leak --audit-log "+fullPipe(t).Name(), "did not take 3 events in time")
	m.wantStopped("a")
}

func (m *machine) wantStopped(name string) {
	m.Helper()
	if sb := m.docker.Get(name); !sb.Stopped() {
		m.Errorf("%s is %s", name, sb.Phase)
	}
}

func (m *machine) write(name, text string) string {
	path := filepath.Join(m.dir, name)
	rig.Must(m, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAHoldByAddressDoesNotWaitForTheFiles(t *testing.T) {
	t.Parallel()
	const runaway = "import \"list\"\nsandboxes: {for a in list.Range(0, 9999, 1) for b in list.Range(0, 9999, 1) if a+b < 0 {x: {}}}\n"
	m := newMachine(t, "a", "b", "c", "d")
	slow := " -f " + m.write("slow.cue", runaway)
	lab := " -f " + m.write("lab.yaml", "targets: {lab: {driver: docker}}\nsandboxes: {keyed: {target: lab, name: b}}")
	const hold, warning = "hold --reason leak ", "did not wait for all of them"

	m.expect(exitDone, hold+"docker/a"+slow, warning)
	m.wantStopped("a")
	m.expect(exitDone, hold+"lab/b"+slow+lab, "release keyed")
	m.wantStopped("b")
	// The state remembers lab by now, so it does not matter that this file may declare it.
	m.expect(exitDone, hold+"lab/c -f "+m.write("targets.cue", runaway+"targets: lab: driver: \"docker\"\n"), warning)
	m.wantStopped("c")

	client := m.elsewhere("SANDHOLD_SERVER=unix://" + m.serve(slow+" --listen unix://"+m.dir+"/api.sock"))
	client.expect(exitDone, hold+"docker/d", warning)
	m.wantStopped("d")
}

func TestAHoldWaitsForFilesThatMayPlaceItsTargetElsewhere(t *testing.T) {
	m := newMachine(t)
	store, err := state.Open(t.Context(), filepath.Join(m.dir, "state.db"))
	rig.Must(t, err)
	defer store.Close()
	a := &app{world: world{now: time.Now}, files: []string{m.write("targets.cue", `targets: docker: host: "tcp://elsewhere:2376"`)}}
	synctest.Test(t, func(t *testing.T) {
		desired := a.filesForHold(t.Context(), store, a.scope([]string{"docker/a"}), func() schema.Desired {
			time.Sleep(time.Minute)
			return schema.Desired{Targets: map[string]schema.Target{"docker": {Host: "elsewhere"}}}
		})
		if desired.Targets["docker"].Host != "elsewhere" {
			t.Errorf("the hold went by %+v", desired)
		}
	})
}

func TestWatchKeepsHistoryForAsLongAsItIsTold(t *testing.T) {
	m := newMachine(t, "a")
	store, err := state.Open(t.Context(), filepath.Join(m.dir, "state.db"))
	rig.Must(t, err)
	defer store.Close()
	for reason, day := range map[string]int{"ancient": 1, "recent": 3} { // The machine's clock says 4 January.
		rig.Must(t, store.Write(t.Context(), func(tx *state.Tx) error {
			return tx.PutEvent(&schema.Event{
				Time: time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC), Address: schema.Address{Target: "docker", Name: "a"},
				Action: schema.ActionSuspend, Outcome: schema.Done, Reason: reason,
			})
		}))
	}
	m.expect(exitError, "watch --holds-only --keep-history 0d", "such as 90d")
	m.serve("--keep-history 2d --listen unix://" + m.dir + "/api.sock")
	rig.Eventually(t, func() error {
		if history := m.expect(exitDone, "history", "recent"); strings.Contains(history, "ancient") {
			return errors.New(history)
		}
		return nil
	})
}

func TestAHoldThroughTheAPIGoesIntoTheStateThatIsThereNow(t *testing.T) {
	m := newMachine(t, "a", "b")
	client := m.elsewhere("SANDHOLD_SERVER=unix://" + m.serve("--listen unix://"+m.dir+"/api.sock"))
	client.expect(exitDone, "hold docker/a --reason first", "")
	rig.Must(t, os.Remove(filepath.Join(m.dir, "state.db")))
	client.expect(exitDone, "hold docker/b --reason second", "")
	m.docker.DropMarkers()
	m.expect(exitDone, "status docker/b", "second")
}

func TestAHistoryOfSeveralPagesIsPrintedAsOne(t *testing.T) {
	m := newMachine(t)
	store, err := state.Open(t.Context(), filepath.Join(m.dir, "state.db"))
	rig.Must(t, err)
	defer store.Close()
	events := make([]schema.Event, eventsPerPage+1)
	rig.Must(t, store.Write(t.Context(), func(tx *state.Tx) error {
		for i := range events {
			events[i] = schema.Event{
				Time: time.Unix(int64(i), 0).UTC(), Address: schema.Address{Target: "docker", Name: "a"}, Action: schema.ActionSuspend, Outcome: schema.Done, Reason: "<why>",
			}
			if i == eventsPerPage {
				events[i].Key = "the-longest-name"
			}
			rig.Must(t, tx.PutEvent(&events[i]))
		}
		return nil
	}))

	var whole strings.Builder
	rig.Must(t, render.JSON(&whole, struct {
		document
		Events []schema.Event `json:"events"`
	}{document{FormatVersion: render.FormatVersion, Report: reconcile.Failed(nil)}, events}, true))
	if got := m.run("history -o json --drivers process").Stdout; got != whole.String() {
		t.Errorf("the JSON begins %.400s, want %.400s", got, whole.String())
	}
	lines := strings.Split(m.expect(exitDone, "history", "the-longest-name"), "\n")
	if len(lines) != len(events)+1 || lines[1] != "1970-01-01 00:00:00  docker/a          suspend  -   <why>" {
		t.Errorf("%d lines, beginning with %q", len(lines), lines[:2])
	}
}
