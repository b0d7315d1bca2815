package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/creack/pty"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
)

// terminal is sandhold running with a person at the keyboard.
type terminal struct {
	testing.TB
	cmd  *exec.Cmd
	tty  *os.File
	seen bytes.Buffer
}

// desk returns a running sandbox named box that the files want suspended, and a way to type commands.
func desk(t *testing.T) (rig.Engine, func(env string, args ...string) *terminal) {
	t.Helper()
	engine, dir := processrig.Kinds()[0].Boot(t), t.TempDir()
	engine.Create(t, "box")
	fields := engine.Declaration("box")
	fields["mode"] = "Suspended"
	rig.Must(t, writeDeclaration(filepath.Join(dir, "sandboxes.json"), "box", fields))
	return engine, func(env string, args ...string) *terminal {
		cmd := exec.CommandContext(t.Context(), "sandhold", args...)
		cmd.Dir, cmd.Env = dir, append(rig.Env(t, engine.Env()...), "TERM=xterm", rig.QuickExit, env)
		return onTerminal(t, cmd)
	}
}

func onTerminal(t testing.TB, cmd *exec.Cmd) *terminal {
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 120})
	rig.Must(t, err)
	hangUp := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { hangUp.Stop(); _ = tty.Close() })
	return &terminal{TB: t, cmd: cmd, tty: tty}
}

func (s *terminal) expect(text string) *terminal {
	s.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(s.seen.String(), text); {
		n, err := s.tty.Read(buffer)
		if s.seen.Write(buffer[:n]); n == 0 && err != nil {
			s.Fatalf("%q never appeared in %q", text, s.seen.String())
		}
	}
	return s
}

func (s *terminal) press(keys string) *terminal {
	s.Helper()
	_, err := s.tty.WriteString(keys)
	rig.Must(s.TB, err)
	return s
}

func (s *terminal) exits(code int) string {
	s.Helper()
	_, _ = s.seen.ReadFrom(s.tty) // Linux ends a terminal with an error.
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != code {
		s.Fatalf("%v, want exit code %d, after %q", s.cmd.ProcessState, code, s.seen.String())
	}
	return s.seen.String()
}

func TestATerminalIsAskedAndOnlyYesApproves(t *testing.T) {
	engine, run := desk(t)
	for _, refusal := range []string{"\n", "no\n", "\x04", "\x03"} {
		run("", "apply").expect("[y/N]").press(refusal).expect("nothing was changed").exits(1)
	}
	run("", "delete", "box").expect("storage").expect("[y/N]").press("n\n").exits(1)
	if !engine.Running(t, "box") {
		t.Fatal("it was stopped without approval")
	}
	run("", "apply").expect("Running → Suspended").expect("[y/N]").press("y\n").expect("Applied: 1 suspended").exits(0)
	run("", "delete", "box").expect("[y/N]").press("YES\n").expect("box is deleted").exits(0)
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	_, run := desk(t)
	for env, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		if shown := run(env, "plan").exits(0); strings.Contains(shown, "\x1b[") != want {
			t.Errorf("with %s: %q", env, shown)
		}
	}
	if shown := run("", "plan", "--no-color").exits(0); strings.Contains(shown, "\x1b[") {
		t.Errorf("with --no-color: %q", shown)
	}
}

func TestATerminalShowsProgressWhileAStopTakesItsTime(t *testing.T) {
	_, run := desk(t)
	run("FAULT=Suspend=hang", "apply", "--auto-approve").expect("suspending box (1s)").press("\x03").expect("interrupted; run apply again").exits(1)
}

func TestWatchDrawsALiveTableAndRestoresTheScreen(t *testing.T) {
	_, run := desk(t)
	run("NO_COLOR=1", "watch").expect("\x1b[?1049h").expect("Suspended  Suspended").press("\x03").expect("\x1b[?1049l").exits(0)
}

func TestALeasedCommandHasTheTerminalAndHearsCtrlCOnce(t *testing.T) {
	engine, run := desk(t)
	file := filepath.Join(t.TempDir(), "open.json")
	rig.Must(t, writeDeclaration(file, "box", engine.Declaration("box")))
	const script = `trap 'echo heard' INT; trap 'exit 5' TERM; read word; echo "got $word"; while :; do sleep 0.05; done`
	s := run("", "lease", "box", "-f", file, "--for", "1m", "--", "sh", "-c", script).press("hello\n").expect("got hello")

	// sandhold sleeps through the key, so that a second signal could not merge with the first.
	rig.Must(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	s.press("\x03").expect("heard")
	rig.Must(t, s.cmd.Process.Signal(syscall.SIGCONT))
	rig.Must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	if shown := s.exits(5); strings.Count(shown, "heard") != 1 {
		t.Errorf("the terminal shows %q", shown)
	}
}

func TestTextIsWrappedToTheTerminalOrToCOLUMNS(t *testing.T) {
	_, run := desk(t)
	reason := strings.Repeat("word ", 40)
	for env, width := range map[string]int{"COLUMNS=": 120, "COLUMNS=60": 60} {
		widest := 0
		for line := range strings.SplitSeq(run(env, "hold", "box", "--reason", reason, "--dry-run", "--no-color").exits(0), "\r\n") {
			widest = max(widest, utf8.RuneCountInString(line))
		}
		if widest > width || widest < width-len("word ") {
			t.Errorf("with %s, the widest line has %d columns", env, widest)
		}
	}
}
