//go:build e2e

package podman_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

// withCrun boots Podman 4 with crun as its runtime. Debian 12's crun is too old for Podman 5.
func withCrun(t *testing.T) (*containerrig.Engine, containerrig.Session) {
	e := containerrig.Podman(t, 4)
	// crun does not support hybrid cgroups. The mount table is this test binary's own.
	_ = syscall.Unmount("/sys/fs/cgroup/unified", syscall.MNT_DETACH)
	path := rig.Lookup(e.Env())("CONTAINERS_CONF")
	conf, err := os.ReadFile(path)
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(path, []byte(strings.Replace(string(conf), `"runc"`, `"crun"`, 1)), 0o600))
	e.Down(t)
	e.Up(t)
	return e, e.Session(t)
}

// refusedUnderCrun fails the test unless err says that a hook failed. crun says no more than that.
func refusedUnderCrun(t *testing.T, err error) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), "error executing hook") {
		t.Errorf("want the guard's refusal, got: %v", err)
	}
}

// With a user namespace and a device, crun tells a hook that the container's bundle is "/".
const userNamespaceAndDevice = "--uidmap=0:100000:65536 --gidmap=0:100000:65536 --device=/dev/null:/dev/extra"

func TestUnderCrunAHoldFollowsTheNameToANewContainer(t *testing.T) {
	e, s := withCrun(t)
	s.Apply(s.Guarder().PlanInstall(s.Ctx, s.GuardOptions()))
	e.Create(t, "box")
	s.Record("box", schema.Active)
	s.Stop("box", 0)
	refusedUnderCrun(t, e.Start(t, "box"))

	for _, flags := range []string{"", userNamespaceAndDevice, "--annotation=io.container.manager=cri-o"} {
		run := func(name string) error {
			_, err := e.Try(strings.Fields("run --detach --replace --name " + name + " " + flags + " " + image)...)
			return err
		}
		rig.Must(t, run("free"))
		refusedUnderCrun(t, run("box"))
	}
}

// Under crun, a hook that refuses every container looks like one that refuses the probe.
func TestAHookThatRefusesEveryContainerIsNotLeftBehind(t *testing.T) {
	e, s := withCrun(t)
	broken := s.GuardOptions()
	broken.Executable = filepath.Join(e.Dir, "sandhold-broken")
	// The hook reads the state, or crun would sometimes report a broken pipe in place of the exit code.
	const script = "#!/bin/sh\necho 'sandhold: the guard is in force'; case $(cat) in *io.github.sandhold.probe*) exit 1; esac; exit %d\n"
	failToInstall := func(exitCode int) {
		rig.Must(t, os.WriteFile(broken.Executable, fmt.Appendf(nil, script, exitCode), 0o755))
		steps, err := s.Guarder().PlanInstall(s.Ctx, broken)
		s.Apply(steps[:len(steps)-1], err)
		if err := steps[len(steps)-1].Do(s.Ctx); !strings.Contains(fmt.Sprint(err), "a container that is not held") {
			t.Errorf("the install gives %v", err)
		}
	}
	failToInstall(1)
	failToInstall(2)
	e.Create(t, "box")

	// A guard that worked before the failed install still works after it.
	s.Apply(s.Guarder().PlanInstall(s.Ctx, s.GuardOptions()))
	s.Record("box", schema.Active)
	s.Stop("box", 0)
	failToInstall(1)
	refusedUnderCrun(t, e.Start(t, "box"))
	e.Create(t, "free")
}

// CRI-O and Buildah can read the same folder of hooks. A script stands in for the hook's parent,
// with the arguments that each tool gives conmon. The service is down, so a hook that asks it fails.
func TestTheHookJudgesEveryContainerOfPodmanAndNoOther(t *testing.T) {
	t.Parallel()
	e := containerrig.Podman(t, 5)
	parent := filepath.Join(e.Dir, "parent")
	script := fmt.Sprintf("#!/bin/sh\n%s guard run podman unix://%s\nexit $?\n", e.Session(t).GuardOptions().Executable, e.Socket)
	rig.Must(t, os.WriteFile(parent, []byte(script), 0o600))
	e.Down(t)
	for _, c := range []struct{ tool, manager, args, refusal string }{
		{"Buildah", "", "", ""},
		{"CRI-O", "cri-o", "-c 1234 -n box", ""},
		{"Buildah in a container of Podman's", "", "-c 5678 -n builder --exit-command podman", ""},
		{"Podman", "libpod", "-c 1234 -n box --exit-command podman", "cannot reach Podman"},
		{"a Podman without conmon", "libpod", "", "cannot find the name"},
	} {
		state := fmt.Sprintf(`{"id": "1234", "bundle": "/", "annotations": {"io.container.manager": %q}}`, c.manager)
		_, err := rig.Command(nil, state, append([]string{"sh", parent}, strings.Fields(c.args)...)...)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("a container of %s gives %v", c.tool, err)
		}
	}
}

// crun fails the start if it cannot write the whole state. This state is larger than a pipe holds,
// so the write ends well only if the hook reads it. No service runs, so a hook that asks one fails.
func TestRootsHookReadsTheStateOfAnotherUsersContainerAndLetsItStart(t *testing.T) {
	t.Parallel()
	rig.Isolated(t)
	hook := exec.CommandContext(t.Context(), "/proc/self/exe", "guard", "run", "podman", "unix:///run/podman/podman.sock")
	hook.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: 1000, Size: 1}},
	}
	stdin, err := hook.StdinPipe()
	rig.Must(t, err)
	rig.Must(t, hook.Start())
	_, unwritten := fmt.Fprintf(stdin, `{"id": "1234", "annotations": {"io.container.manager": "libpod", "padding": %q}}`, strings.Repeat("x", 1<<20))
	rig.Must(t, errors.Join(unwritten, hook.Wait()))
}
