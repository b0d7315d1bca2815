package main

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

// scene is a service, and one way of calling it.
type scene struct {
	*service
	call caller
}

func (s scene) expect(method, holdID string, want reply) {
	s.Helper()
	if got, err := s.call(s.service, method, holdID); err != nil || got != want {
		s.Errorf("%s %s: got %+v, want %+v; %v", method, holdID, got, want, err)
	}
}

func (s scene) status() reply {
	s.Helper()
	got, err := s.call(s.service, "ListSandboxes", "")
	rig.Must(s, err)
	return got
}

type scenario struct {
	name string
	mode schema.Mode
	play func(scene)
}

func holdScenarios() []scenario {
	held, stopped, started := reply{Held: true, StopConfirmed: true}, reply{StopConfirmed: true}, reply{}
	return []scenario{
		{"race", "", func(s scene) {
			s.start("FAULT=Resume=gate")
			s.expect("Hold", "A", held)
			s.expect("Release", "A", stopped)
			var racers sync.WaitGroup
			racers.Go(func() { s.expect("Resume", "", reply{Refused: "HELD B"}) })
			s.until("the start is on its way", func() bool { _, err := os.Stat(filepath.Join(s.dir, "arrived")); return err == nil })
			racers.Go(func() { s.expect("Hold", "B", held) })
			s.until("the hold is on record", func() bool { return s.status().Held })
			rig.Must(s, os.WriteFile(filepath.Join(s.dir, "go"), nil, 0o600))
			racers.Wait()
			s.wantRunning(false)
		}},
		{"restart", schema.ModeRunning, func(s scene) {
			s.start()
			s.expect("Hold", "A", held)
			s.kill()
			s.engine.DropMarker(s, s.native)
			rig.Must(s, s.engine.Start(s, s.native))
			s.start()
			s.until("it is stopped again", func() bool { return s.status() == held })
			s.expect("Resume", "", reply{Refused: "HELD A"})
			s.wantRunning(false)
		}},
		{"failed stop", schema.ModeRunning, func(s scene) {
			s.start("FAULT=Suspend=fail")
			s.expect("Hold", "A", reply{Held: true})
			s.wantRunning(true)
			s.expect("Resume", "", reply{Refused: "HELD A"})
			s.kill()
			s.start()
			s.expect("Hold", "A", held)
			s.wantRunning(false)
		}},
		{"stale release", schema.ModeRunning, func(s scene) {
			s.start()
			s.expect("Hold", "A", held)
			s.expect("Release", "A", stopped)
			s.expect("Hold", "B", held)
			s.expect("Release", "A", held)
			s.expect("Release", "C", reply{Refused: "UNKNOWN_HOLD C"})
			s.expect("Resume", "", reply{Refused: "HELD B"})
			s.wantRunning(false)
		}},
		{"release without start", schema.ModeRunning, func(s scene) {
			s.start()
			s.expect("Hold", "A", held)
			s.expect("Release", "A", stopped)
			rig.Must(s, s.onHost("apply", "--auto-approve").Run())
			if s.wantRunning(false); s.starts() > 0 {
				s.Error("the release started it")
			}
			s.expect("Resume", "", started)
			s.wantRunning(true)
		}},
		{"retained files", "", func(s scene) {
			s.start()
			s.engine.Write(s, s.native, "evidence")
			s.expect("Hold", "A", held)
			s.wantRunning(false)
			s.expect("Release", "A", stopped)
			s.expect("Resume", "", started)
			if word := s.engine.Read(s, s.native); word != "evidence" {
				s.Errorf("its file says %q", word)
			}
		}},
	}
}

func playScenarios(t *testing.T, engine func(testing.TB) rig.Engine, callers map[string]caller) {
	for _, scenario := range holdScenarios() {
		for name, call := range callers {
			t.Run(scenario.name+"/"+name, func(t *testing.T) {
				scenario.play(scene{newService(t, engine(t), scenario.mode), call})
			})
		}
	}
}

func TestHoldScenariosThroughEveryClient(t *testing.T) {
	t.Parallel()
	playScenarios(t, processrig.Kinds()[0].Boot, callers())
}
