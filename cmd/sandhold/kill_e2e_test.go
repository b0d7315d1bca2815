//go:build e2e

package main

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Each command is killed at a random moment of its run and then run again, and must leave
// the sandbox where an undisturbed run leaves it.
func TestAKillAtAnyMomentIsMendedByRunningAgain(t *testing.T) {
	for kind, kills := range map[*rig.Kind]int{&processrig.Kinds()[0]: 200, &containerrig.Kinds()[0]: 30} {
		if rig.Chosen(kind.Driver) {
			t.Run(kind.Name, func(t *testing.T) { killAtRandom(t, kind.Boot(t), kills) })
		}
	}
}

func killAtRandom(t *testing.T, engine rig.Engine, kills int) {
	t.Helper()
	engine.Create(t, "box")
	engine.Write(t, "box", "sentinel")
	dir := t.TempDir()
	rig.Must(t, writeDeclaration(filepath.Join(dir, "sandboxes.json"), "box", engine.Declaration("box")))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command("sandhold", append(args, "--state", "state.db", "-o", "json")...)
		cmd.Dir, cmd.Env = dir, rig.Env(t, engine.Env()...)
		return cmd
	}

	random := rand.New(rand.NewPCG(1, 2))
	took := map[string]time.Duration{}
	for round := 0; kills > 0; round++ {
		id := "H" + strconv.Itoa(round)
		for _, step := range []struct {
			args          []string
			running, held bool
		}{
			{[]string{"suspend", "box"}, false, false},
			{[]string{"resume", "box"}, true, false},
			{[]string{"hold", "box", "--reason", "test", "--hold-id", id}, false, true},
			{[]string{"release", "box", "--hold-id", id}, false, false},
			{[]string{"resume", "box"}, true, false},
		} {
			verb, victim, began := step.args[0], command(step.args...), time.Now()
			rig.Must(t, victim.Start())
			if round > 0 { // The first round is undisturbed, and shows how long each command takes.
				time.Sleep(time.Duration(random.Int64N(int64(took[verb]))))
				_ = victim.Process.Kill()
			}
			if _ = victim.Wait(); victim.ProcessState.ExitCode() == -1 {
				kills--
			} else {
				took[verb] = time.Since(began)
			}

			var report reconcile.Report
			output, err := command(step.args...).Output()
			if err != nil || json.Unmarshal(output, &report) != nil {
				t.Fatalf("round %d: %s: %v\n%s", round, verb, err, output)
			}
			s := report.Sandboxes[0]
			if engine.Running(t, "box") != step.running || (s.Phase == schema.Running) != step.running ||
				s.Held != step.held || !s.MarkerConfirmed || len(s.Intents) > 0 {
				t.Fatalf("round %d: %s left\n%s", round, verb, output)
			}
		}
	}
	if word := engine.Read(t, "box"); word != "sentinel" {
		t.Errorf("its file now has %q", word)
	}
}
