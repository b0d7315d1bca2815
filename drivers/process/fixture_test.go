package process_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/process"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

// TestMain lets the test binary stand in for another sandhold, and for a sandbox's child.
func TestMain(m *testing.M) {
	var err error
	switch args := slices.Concat(os.Args, []string{""}); args[1] {
	case "resume":
		err = resume(args[2], args[3])
	case "escape":
		err = escape(args[2], cmp.Or(args[3], stubbornChild))
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func resume(root, name string) error {
	d, err := process.Open(schema.Target{Host: root}, os.Getenv)
	if err != nil {
		return err
	}
	sb, err := d.Inspect(context.Background(), drivers.Ref{Name: name})
	if err != nil {
		return err
	}
	fmt.Println("resuming")
	return d.Resume(context.Background(), sb)
}

// stubbornChild ignores SIGTERM. It ends with its folder, so it cannot outlive a failed test.
const stubbornChild = "trap '' TERM; echo $$ > child.pid; while [ -e child.pid ]; do sleep 1; done"

// escape runs the script in a child that sheds everything but the signs named.
func escape(signs, script string) error {
	child := exec.Command("/bin/sh", "-c", script)
	child.Env = []string{"PATH=" + os.Getenv("PATH")}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: !strings.Contains(signs, "session"), Setpgid: strings.Contains(signs, "session")}
	if strings.Contains(signs, "environment") {
		child.Env = os.Environ()
	}
	if strings.Contains(signs, "output") {
		child.Stdout = os.Stdout
	}
	if !strings.Contains(signs, "descriptor") {
		child.ExtraFiles = make([]*os.File, 32)
	}
	if strings.Contains(signs, "parent") {
		return child.Run()
	}
	return child.Start()
}

const forever = "while :; do sleep 1; done"

// fixture is a driver with a root of its own, and a folder for workdirs.
type fixture struct {
	testing.TB
	drivers.Driver
	drivers.Creator
	drivers.Configurer
	drivers.Freezer
	drivers.Noter
	dir string
}

func setup(t *testing.T) fixture {
	t.Parallel()
	return newFixture(t)
}

func newFixture(t testing.TB) fixture {
	dir, err := filepath.EvalSymlinks(rig.Dir(t))
	rig.Must(t, err)
	d := processrig.Kinds()[0].Boot(t).Open(t)
	return fixture{t, d, d.(drivers.Creator), d.(drivers.Configurer), d.(drivers.Freezer), d.(drivers.Noter), dir}
}

func (f fixture) path(parts ...string) string { return filepath.Join(f.dir, filepath.Join(parts...)) }

// declare gives the script the test binary as $0.
func (f fixture) declare(name, workdir, script string) schema.Sandbox {
	self, err := os.Executable()
	rig.Must(f, err)
	return schema.Sandbox{Address: schema.Address{Name: name}, Workdir: f.path(workdir), Command: []string{"sh", "-c", script, self}}
}

func (f fixture) create(want schema.Sandbox) drivers.Sandbox {
	f.Helper()
	rig.Must(f, f.Create(f.Context(), want))
	return f.inspect(want.Address.Name)
}

// start runs the script as the sandbox "box", in the folder "box".
func (f fixture) start(script string) drivers.Sandbox {
	f.Helper()
	sb := f.create(f.declare("box", "box", script))
	rig.Must(f, f.Resume(f.Context(), sb))
	return sb
}

func (f fixture) inspect(name string) drivers.Sandbox {
	f.Helper()
	sb, err := f.Inspect(f.Context(), drivers.Ref{Name: name})
	rig.Must(f, err)
	return sb
}

func (f fixture) expect(name string, phase schema.Phase) drivers.Sandbox {
	f.Helper()
	sb := f.inspect(name)
	if sb.Phase != phase {
		f.Fatalf("%s is %s (%s), want %s", name, sb.Phase, sb.Detail, phase)
	}
	return sb
}

func (f fixture) await(phase schema.Phase) drivers.Sandbox {
	f.Helper()
	rig.Eventually(f, func() error {
		if sb := f.inspect("box"); sb.Phase != phase {
			return fmt.Errorf("it is %s (%s), want %s", sb.Phase, sb.Detail, phase)
		}
		return nil
	})
	return f.inspect("box")
}

func (f fixture) awaitStill() {
	f.Helper()
	rig.Eventually(f, func() error {
		if processrig.RunsIn(f, f.path("box")) {
			return errors.New("a process still runs in the workdir")
		}
		return nil
	})
}

// written waits for a whole line in a file of box's workdir, and returns the file's text.
func (f fixture) written(file string) (text string) {
	f.Helper()
	rig.Eventually(f, func() error {
		data, err := os.ReadFile(f.path("box", file))
		if text = string(data); !strings.HasSuffix(text, "\n") {
			return errors.Join(err, errors.New(file+" is not written"))
		}
		return nil
	})
	return strings.TrimSpace(text)
}

func (f fixture) pid(file string) int {
	f.Helper()
	pid, err := strconv.Atoi(f.written(file))
	rig.Must(f, err)
	return pid
}

// runFile is the record of box's latest start.
func (f fixture) runFile() string {
	return filepath.Join(filepath.Dir(f.inspect("box").Storage[1]), "run.json")
}

func (f fixture) readRun() (run map[string]any) {
	f.Helper()
	data, err := os.ReadFile(f.runFile())
	rig.Must(f, errors.Join(err, json.Unmarshal(data, &run)))
	return run
}

func (f fixture) writeRun(run map[string]any) {
	f.Helper()
	data, err := json.Marshal(run)
	rig.Must(f, errors.Join(err, os.WriteFile(f.runFile(), data, 0o600)))
}

func (f fixture) keeperPID() int {
	return int(f.readRun()["keeper"].(map[string]any)["pid"].(float64))
}

func (f fixture) awaitReaped(pid int) {
	f.Helper()
	rig.Eventually(f, func() error {
		if syscall.Kill(pid, 0) == nil {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
}

func (f fixture) killKeeper() {
	f.Helper()
	pid := f.keeperPID()
	rig.Must(f, syscall.Kill(pid, syscall.SIGKILL))
	f.awaitReaped(pid)
}

// dropKeeper leaves box as on macOS, or as a sandhold from before keepers started it.
func (f fixture) dropKeeper() {
	f.Helper()
	if run := f.readRun(); run["keeper"] != nil {
		f.killKeeper()
		f.writeRun(map[string]any{"boot": run["boot"], "leader": run["leader"]})
		rig.Must(f, os.Remove(filepath.Join(filepath.Dir(f.runFile()), "keeper")))
	}
}

func (f fixture) hold(sb drivers.Sandbox) {
	f.Helper()
	rig.Must(f, f.Mark(f.Context(), sb, []schema.Record{{Name: sb.Name, NativeID: sb.NativeID, Hold: schema.Hold{ID: "INC-1"}}}))
}

func (f fixture) refused(err error, words string) {
	f.Helper()
	if !errors.Is(err, drivers.ErrNoEffect) || !strings.Contains(err.Error(), words) {
		f.Fatalf("got %v, want ErrNoEffect saying %q", err, words)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
