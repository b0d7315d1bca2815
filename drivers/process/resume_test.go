package process_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func (f fixture) otherSandhold() *exec.Cmd {
	self, err := os.Executable()
	rig.Must(f, err)
	cmd := exec.Command(self, "resume", f.Info().Endpoint, "box")
	cmd.Env = append(os.Environ(), rig.QuickExit)
	return cmd
}

func TestACommandIsDetachedFromWhoeverStartedIt(t *testing.T) {
	f := setup(t)
	sb := f.create(f.declare("box", "box", `cat; env > env; [ -e /dev/fd/5 -o -e /dev/fd/6 -o -e /dev/fd/7 -o -e /dev/fd/40 ] && echo leak; echo out; echo err >&2; echo $$ > pid; `+forever))
	cmd := f.otherSandhold()
	cmd.Env, cmd.Stdin = append(cmd.Env, "SECRET=hunter2"), strings.NewReader("typed\n")
	cmd.ExtraFiles = slices.Repeat([]*os.File{os.Stderr}, 38)
	rig.Must(t, cmd.Run())

	pid := f.pid("pid")
	if session, err := unix.Getsid(pid); session != pid {
		t.Errorf("process %d is in session %d (%v)", pid, session, err)
	}
	if env := f.written("env"); strings.Contains(env, "hunter2") || !strings.Contains(env, "HOME="+f.path("box")) {
		t.Errorf("the environment is\n%s", env)
	}
	if log, err := os.ReadFile(sb.Storage[1]); string(log) != "out\nerr\n" {
		t.Errorf("the log is %q (%v)", log, err)
	}
}

func TestArgumentsArriveUntouched(t *testing.T) {
	f := setup(t)
	want := f.declare("box", "box", `echo "$(printf '[%s]' "$@")" > args`)
	want.Command = append(want.Command, "", "a b", "$(id) `id` * '\"", "-c")
	rig.Must(t, f.Resume(t.Context(), f.create(want)))
	if got := f.written("args"); got != "[][a b][$(id) `id` * '\"][-c]" {
		t.Error(got)
	}
}

func TestACommandThatCannotRunHasNoEffect(t *testing.T) {
	f := setup(t)
	rig.Must(t, os.WriteFile(f.path("data"), nil, 0o600))
	rig.Must(t, os.Symlink(f.dir, f.path("folder")))
	for i, c := range []struct{ program, cause string }{
		{"no-such-program", "not found"},
		{"./no-such-script", "not found"},
		{f.path("data"), "not executable"},
		{f.path("folder"), "not executable"},
	} {
		name := fmt.Sprint("box", i)
		want := f.declare(name, name, "")
		want.Command = []string{c.program}
		f.refused(f.Resume(t.Context(), f.create(want)), c.cause)
		f.expect(name, schema.Suspended)
	}
}

func TestRacingResumesStartOneCopy(t *testing.T) {
	f := setup(t)
	f.create(f.declare("box", "box", "echo $$ >> starts; "+forever))
	var wg sync.WaitGroup
	for range 6 {
		cmd := f.otherSandhold()
		wg.Go(func() {
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	wg.Wait()
	if starts, sb := f.written("starts"), f.expect("box", schema.Running); sb.Detail != "PID "+starts {
		t.Errorf("these started: %q; the driver knows %s", starts, sb.Detail)
	}
}

func TestAKilledResumeLeavesNoUnknownProcess(t *testing.T) {
	f := setup(t)
	sb := f.create(f.declare("box", "box", "exec env -i sleep 600 >/dev/null 2>&1"))
	for delay := time.Duration(0); delay < 8*time.Millisecond; delay += 250 * time.Microsecond {
		cmd := f.otherSandhold()
		stdout, err := cmd.StdoutPipe()
		rig.Must(t, errors.Join(err, cmd.Start()))
		_, err = bufio.NewReader(stdout).ReadString('\n')
		rig.Must(t, err)
		time.Sleep(delay)
		_, _ = cmd.Process.Kill(), cmd.Wait()

		rig.Eventually(t, func() error {
			if sb := f.inspect("box"); sb.Phase == schema.Failed {
				return errors.New(sb.Detail)
			}
			return nil
		})
		rig.Must(t, f.Suspend(t.Context(), sb, 0))
		f.awaitStill()
	}
}

func TestAnExitedCommandIsSuspendedAndReaped(t *testing.T) {
	f := setup(t)
	f.start("echo $$ > pid")
	pid := f.pid("pid")
	f.await(schema.Suspended)
	f.awaitReaped(pid)
}
