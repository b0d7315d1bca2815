// Package rig boots private engines for tests, and works their sandboxes from outside,
// as another client would.
//
// Every engine but process needs the e2e build tag, and the namespaces that
// scripts/isolate puts a test binary in: there no socket of the machine is in reach, and
// whatever a test leaves running ends with it.
package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

// Engine is a real engine that one test has to itself. Names are short, without a namespace.
// What it reports comes from the engine's own client, never from sandhold's driver.
type Engine interface {
	drivertest.Harness
	drivertest.Profiler

	// Env holds the NAME=value pairs that point the driver's default target, and the
	// engine's own client, at this engine.
	Env() []string
	// Declaration returns the fields that a file needs to manage the named sandbox.
	Declaration(name string) map[string]any

	// Start starts a stopped sandbox. Its error carries what the client printed.
	Start(t testing.TB, name string) error
	// Running reports whether any code of the sandbox runs.
	Running(t testing.TB, name string) bool
	// Remove deletes the sandbox, so that Create can make another of its name.
	Remove(t testing.TB, name string)
	// DropMarker destroys the sandbox's marker.
	DropMarker(t testing.TB, name string)
	// Write stores one word where the running sandbox keeps its files, and Read returns it.
	Write(t testing.TB, name, word string)
	Read(t testing.TB, name string) string
}

// Daemon is an engine that is a server, and so can be out of service.
type Daemon interface {
	// Down shuts the server down, and Hang leaves it listening without answering.
	Down(t testing.TB)
	Hang(t testing.TB)
	// Up ends either, and returns once the server answers.
	Up(t testing.TB)
}

// Kind is one engine at one version.
type Kind struct {
	// Name is the driver's, with a version after a hyphen if several are tested.
	Name   string
	Driver schema.Driver
	// Boot starts an engine, and stops it when the test ends.
	Boot func(t testing.TB) Engine
}

// Chosen reports whether the variable ENGINE, a list of drivers, is unset or has this one.
func Chosen(driver schema.Driver) bool {
	chosen := strings.Fields(os.Getenv("ENGINE"))
	return len(chosen) == 0 || slices.Contains(chosen, string(driver))
}

// QuickExit is for the environment of a child that is this test binary. With the race
// detector it would otherwise sleep for a second as it exits.
const QuickExit = "GORACE=atexit_sleep_ms=0"

// patience bounds every wait of the rig.
const patience = 3 * time.Minute

// Eventually retries until try succeeds, and fails the test with its last error.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Lookup turns an engine's Env into the lookup function that drivers are opened with.
func Lookup(env []string) func(string) string {
	return func(name string) string {
		for _, pair := range slices.Backward(env) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

// Command runs a program to its end with only PATH and env, and returns what it printed
// on stdout, trimmed.
func Command(env []string, stdin string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := command(ctx, env, argv)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

func command(ctx context.Context, env, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	cmd.WaitDelay = 20 * time.Second
	return cmd
}

// Server is a program that runs in the background.
type Server struct {
	*os.Process
	stop func()
}

// Serve starts a server that ends with the test, whose failure shows the end of its log.
func Serve(t testing.TB, env []string, argv ...string) *Server {
	t.Helper()
	log, err := os.Create(filepath.Join(Dir(t), "log"))
	Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	cmd := command(ctx, env, argv)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error {
		_ = cmd.Process.Signal(syscall.SIGCONT) // It may have been made to hang.
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	s := &Server{stop: func() { cancel(); _ = cmd.Wait() }}
	t.Cleanup(func() {
		s.Stop()
		if output, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("the log of %s ends:\n%s", argv[0], output[max(0, len(output)-2000):])
		}
		_ = log.Close()
	})
	Must(t, cmd.Start())
	s.Process = cmd.Process
	return s
}

// Stop asks the server to exit, and waits until it has.
func (s *Server) Stop() { s.stop() }

// Dir returns a folder that is removed with the test, with a path short enough for sockets.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rig") //nolint:usetesting // t.TempDir is too long for a socket's path.
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
