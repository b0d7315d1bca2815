//go:build e2e && linux

package process_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Each worker ends by itself after a minute.
const (
	pythonPopen = `
import subprocess, sys
worker = "import time\nfor _ in range(6000): open('beats', 'a').write('.'); time.sleep(0.01)"
null = subprocess.DEVNULL
subprocess.Popen([sys.executable, "-c", worker], env={}, start_new_session=True, stdin=null, stdout=null, stderr=null)
`
	pythonHopper = `
import os, time
os.closerange(0, 1024)
end = time.monotonic() + 60
while time.monotonic() < end:
    if os.fork():
        os._exit(0)
    os.setsid()
    with open("beats", "a") as beats:
        beats.write(".")
`
)

func TestPythonWorkersAreContained(t *testing.T) {
	if !rig.Chosen(schema.Process) {
		t.Skip("ENGINE leaves out process")
	}
	for name, program := range map[string]string{"Popen": pythonPopen, "fork in a loop": pythonHopper} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			want := f.declare("box", "box", `env -i /usr/bin/python3 -c "$1" && echo > orphaned; exec sleep 600`)
			want.Command = append(want.Command, program)
			sb := f.create(want)
			rig.Must(t, f.Resume(t.Context(), sb))
			f.written("orphaned")
			f.awaitBeats()
			f.expectContained(sb)
		})
	}
}

func TestKeepersNeedNoRoot(t *testing.T) {
	if !rig.Chosen(schema.Process) {
		t.Skip("ENGINE leaves out process")
	}
	const nobody = 65534
	dir := rig.Dir(t)
	rig.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	rig.Must(t, os.Chown(dir, nobody, nobody))
	self, err := os.ReadFile("/proc/self/exe")
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(filepath.Join(dir, "tests"), self, 0o755))

	tests := exec.CommandContext(t.Context(), filepath.Join(dir, "tests"), "-test.v", "-test.run", "Contained|AKilledKeeper")
	tests.Dir, tests.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir}
	tests.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := tests.CombinedOutput()
	if err != nil || strings.Count(string(output), "\n--- PASS") != 3 {
		t.Errorf("as nobody: %v\n%s", err, output)
	}
}
