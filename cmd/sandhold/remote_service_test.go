package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// servedName is the key of a service's one sandbox, as in the manual.
const servedName = "research"

// service is sandhold watch --listen in a process of its own, before a real engine.
type service struct {
	*testing.T
	engine rig.Engine
	// native is the sandbox's name on the engine.
	native              string
	dir, address, token string
	kill                func()
}

// newService creates a running sandbox, and declares it with the mode, if any.
func newService(t *testing.T, engine rig.Engine, mode schema.Mode) *service {
	s := &service{T: t, engine: engine, dir: rig.Dir(t)}
	s.native = filepath.Base(s.dir)
	engine.Create(t, s.native)
	entry := engine.Declaration(s.native)
	if entry["name"] = s.native; mode != "" {
		entry["mode"] = mode
	}
	file, err := json.Marshal(map[string]any{"sandboxes": map[string]any{servedName: entry}})
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(filepath.Join(s.dir, "sandboxes.json"), file, 0o600))
	token, err := s.onHost("token", "create", "oncall", "--scope", "read,operate,lease,hold,release").Output()
	rig.Must(t, err)
	s.token = strings.TrimSpace(string(token))
	return s
}

// onHost is a command on the server's machine, with its files, state and engine.
func (s *service) onHost(args ...string) *exec.Cmd {
	cmd := exec.Command("sandhold", args...)
	cmd.Dir, cmd.Env = s.dir, append(rig.Env(s, s.engine.Env()...), "SANDHOLD_STATE=state.db", rig.QuickExit)
	return cmd
}

// clientEnv has the server's address and a token, and no way to the engine.
func (s *service) clientEnv() []string {
	return rig.Env(s, "SANDHOLD_SERVER="+s.address, "SANDHOLD_TOKEN="+s.token, rig.QuickExit)
}

func (s *service) command(args ...string) *exec.Cmd {
	cmd := exec.Command("sandhold", args...)
	cmd.Env = s.clientEnv()
	return cmd
}

// start takes the variables that [faulty] obeys.
func (s *service) start(env ...string) {
	s.Helper()
	log, err := os.CreateTemp(s.dir, "log")
	rig.Must(s, err)
	defer log.Close()
	cmd := s.onHost("watch", "--listen", "127.0.0.1:0", "--resync", "300ms")
	cmd.Env, cmd.Stderr = slices.Concat(cmd.Env, env, []string{"CALLS=calls"}), log
	rig.Must(s, cmd.Start())
	s.kill = sync.OnceFunc(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if logged, _ := os.ReadFile(log.Name()); s.Failed() {
			s.Logf("the watcher's log:\n%s", logged)
		}
	})
	s.Cleanup(s.kill)
	s.address = listeningAt(s, log.Name())
}

func (s *service) running() bool { return s.engine.Running(s, s.native) }

func (s *service) wantRunning(want bool) {
	s.Helper()
	if s.running() != want {
		s.Fatalf("the engine says that running is %t", !want)
	}
}

// starts counts the times that the server has asked the engine for a start.
func (s *service) starts() int {
	calls, err := os.ReadFile(filepath.Join(s.dir, "calls"))
	rig.Must(s, err)
	return strings.Count(string(calls), "Resume ")
}

func (s *service) until(what string, done func() bool) {
	s.Helper()
	rig.Eventually(s, func() error {
		if !done() {
			return fmt.Errorf("gave up waiting until %s", what)
		}
		return nil
	})
}
