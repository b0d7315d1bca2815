//go:build e2e

package podman_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/podman"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

const image = containerrig.Image

func TestMain(m *testing.M) { rig.Main(m, schema.Podman, podman.RunGuard) }

func onEachVersion(t *testing.T, test func(*testing.T, *containerrig.Engine, containerrig.Session)) {
	for _, major := range []int{4, 5} {
		t.Run(fmt.Sprint("podman-", major), func(t *testing.T) {
			e := containerrig.Podman(t, major)
			test(t, e, e.Session(t))
		})
	}
}

func TestAServiceIsReachedOverSSH(t *testing.T) {
	onEachVersion(t, func(t *testing.T, e *containerrig.Engine, s containerrig.Session) {
		e.Create(t, "box")
		d, err := podman.Open(schema.Target{}, rig.Lookup([]string{"CONTAINER_HOST=" + e.SSH(t)}))
		rig.Must(t, err)
		defer d.Close()
		rig.Must(t, d.Suspend(s.Ctx, drivers.Sandbox{Ref: drivers.Ref{Name: "box"}}, 0))
		if e.Running(t, "box") {
			t.Error("box runs")
		}
	})
}

func TestTheGuardRefusesToStartAHeldContainer(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *containerrig.Engine, s containerrig.Session) {
		refuses := func(commands ...string) {
			t.Helper()
			for _, command := range commands {
				_, err := e.Try(strings.Fields(command)...)
				containerrig.Vetoed(t, err)
			}
		}
		e.Create(t, "box")
		e.Write(t, "box", "evidence")
		s.Record("box", schema.Active)
		id := s.Stop("box", 0).NativeID
		s.Apply(s.Guarder().PlanInstall(s.Ctx, s.GuardOptions()))

		refuses("start box", "start "+id[:6], "restart box", "--url=unix://"+e.Socket+" start box")
		e.Client(t, "inspect", "box")
		e.Client(t, "logs", "box")
		e.Client(t, "cp", "box:/word", t.TempDir())
		e.Client(t, "export", "--output", filepath.Join(t.TempDir(), "tar"), "box")
		e.Create(t, "free")
		e.Client(t, "restart", "free")

		e.Client(t, "rename", "box", "moved")
		e.Client(t, "create", "--name", "new", image)
		refuses("start moved", "run --detach --rm --name box "+image)
		s.Await("box", schema.Missing)
		e.Client(t, "rename", "new", "box")
		refuses("start box")

		s.Record("box", schema.Released)
		e.Client(t, "start", "box", "moved")
	})
}

func TestTheGuardDoesNotClaimToRefuseAThaw(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *containerrig.Engine, s containerrig.Session) {
		s.Apply(s.Guarder().PlanInstall(s.Ctx, s.GuardOptions()))
		e.Create(t, "box")
		s.Record("box", schema.Active)
		e.Client(t, "pause", "box")
		e.Client(t, "unpause", "box")
		if status := s.Verify(); !status.Verified || status.RefusesThaw {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestTheGuardIsVerifiedOnlyWhileInstalled(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *containerrig.Engine, s containerrig.Session) {
		guard, opts := s.Guarder(), s.GuardOptions()
		events := func() string { return e.Client(t, "events", "--stream=false", "--filter", "type=container") }
		if status := s.Verify(); status.Verified || events() != "" {
			t.Errorf("with no guard the status is %+v, and the events are %q", status, events())
		}
		s.Apply(guard.PlanInstall(s.Ctx, opts))
		if left := s.Apply(guard.PlanInstall(s.Ctx, opts)); left != 0 || !s.Verify().Verified {
			t.Errorf("an install leaves %d steps, and the status %+v", left, s.Verify())
		}
		if left := e.Client(t, "ps", "--all", "--quiet"); left != "" || strings.Contains(events(), " start ") {
			t.Errorf("verifying leaves %q, after the events %s", left, events())
		}

		e.Client(t, "create", "--name", "box", image)
		s.Record("box", schema.Active)
		e.Down(t)
		if err := e.Start(t, "box"); !strings.Contains(fmt.Sprint(err), "cannot tell whether this container is held") {
			t.Errorf("with the service down, a start gives %v", err)
		}
		s.Apply(guard.PlanUninstall(s.Ctx, opts))
		rig.Must(t, e.Start(t, "box"))
		e.Up(t)
		if s.Verify().Verified {
			t.Error("the guard is verified without its hook")
		}
		s.Apply(guard.PlanUninstall(s.Ctx, opts))
		if volumes := e.Volumes(t); len(volumes) != 1 {
			t.Errorf("uninstall leaves %q, want only the marker", volumes)
		}
	})
}

func TestAHookThatDoesNotWorkIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, _ *containerrig.Engine, s containerrig.Session) {
		good := s.GuardOptions()
		for want, opts := range map[string]drivers.GuardOptions{
			"does not work as a hook": {Executable: "/bin/false", ConfigDir: good.ConfigDir},
			"is in hooks_dir":         {Executable: good.Executable, ConfigDir: t.TempDir()},
		} {
			steps, err := s.Guarder().PlanInstall(s.Ctx, opts)
			s.Apply(steps[:len(steps)-1], err)
			err = steps[len(steps)-1].Do(s.Ctx)
			if _, missing := os.Stat(filepath.Join(opts.ConfigDir, "sandhold.json")); missing == nil || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%+v gives %v, and looking for the hook gives %v", opts, err, missing)
			}
		}
	})
}

func TestTheExampleCreatesItsSandboxes(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *containerrig.Engine, s containerrig.Session) {
		_, err := rig.Command(append(e.Env(), "IMAGE="+image), "", "../../examples/podman/create.sh")
		rig.Must(t, err)
		for _, name := range []string{"research-agent", "builder-agent"} {
			s.Await(name, schema.Running)
		}
	})
}
