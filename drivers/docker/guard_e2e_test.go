//go:build e2e

package docker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/docker"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

func TestAnInstallOrUninstallCanBeCutAfterAnyStep(t *testing.T) {
	e := containerrig.Docker(t)
	s, original := e.Session(t), readConfig(t, e)
	guard, opts := s.Guarder(), s.GuardOptions()
	e.Create(t, "box")
	s.Record("box", schema.Active)
	s.Stop("box", 0)

	stepByStep := func(plan func() ([]drivers.GuardStep, error)) {
		steps, err := plan()
		rig.Must(t, err)
		for i := range steps {
			s.Apply(steps[i:i+1], nil)
			e.Client(t, "ps")
			_, err := plan()
			rig.Must(t, err)
		}
		if left := s.Apply(plan()); len(steps) == 0 || left != 0 {
			t.Errorf("%d steps leave %d more", len(steps), left)
		}
	}
	install := func() ([]drivers.GuardStep, error) { return guard.PlanInstall(s.Ctx, opts) }
	uninstall := func() ([]drivers.GuardStep, error) { return guard.PlanUninstall(s.Ctx, opts) }

	for cut := range 4 {
		steps, err := install()
		s.Apply(steps[:cut], err)
		s.Apply(uninstall())
	}
	stepByStep(install)
	e.Down(t)
	e.Up(t)
	containerrig.Vetoed(t, e.Start(t, "box"))
	if status := s.Verify(); !status.Verified || status.ProtectsStorage {
		t.Errorf("the status is %+v", status)
	}

	opts.ProtectStorage = true
	stepByStep(install)
	if status := s.Verify(); !status.ProtectsStorage {
		t.Errorf("after a second install the status is %+v", status)
	}

	opts.ProtectStorage = false
	steps, err := install()
	s.Apply(steps, err)
	if summary, status := steps[len(steps)-1].Summary, s.Verify(); !strings.Contains(summary, "NO LONGER PROTECTS") || status.ProtectsStorage {
		t.Errorf("an install without the flag says %q, and leaves the status %+v", summary, status)
	}

	stepByStep(uninstall)
	rig.Must(t, e.Start(t, "box"))
	files, err := os.ReadDir(opts.ConfigDir)
	if got := readConfig(t, e); err != nil || got != original || len(files) != 1 || s.Verify().Verified {
		t.Errorf("uninstall leaves %v, %v, with %s", files, err, got)
	}
}

func TestUninstallWorksWhileTheGuardIsDown(t *testing.T) {
	for name, meanwhile := range map[string]func(*testing.T, *containerrig.Engine){
		"and the daemon runs": func(*testing.T, *containerrig.Engine) {},
		"and the daemon too":  func(t *testing.T, e *containerrig.Engine) { e.Down(t) },
		"after one that was killed before the reload": func(t *testing.T, e *containerrig.Engine) {
			editConfig(t, e, func(config map[string]any) { delete(config, "authorization-plugins") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := bootGuarded(t, false)
			g.engine.StopGuard(t)
			meanwhile(t, g.engine)
			s := g.engine.Session(t)
			s.Apply(s.Guarder().PlanUninstall(s.Ctx, s.GuardOptions()))
			g.engine.Up(t)
			g.allows("ps")
		})
	}
}

func TestTheDaemonIsNotToldOfAGuardThatDoesNotAnswer(t *testing.T) {
	e := containerrig.Docker(t)
	s, original := e.Session(t), readConfig(t, e)
	opts := s.GuardOptions()
	opts.Executable = "/bin/false"
	steps, err := s.Guarder().PlanInstall(s.Ctx, opts)
	s.Apply(steps[:2], err)
	if err := steps[2].Do(s.Ctx); err == nil || readConfig(t, e) != original {
		t.Errorf("starting it gives %v, and leaves %s", err, readConfig(t, e))
	}
	e.Client(t, "ps")
}

func TestAChangeThatTheDaemonRejectsIsTakenBack(t *testing.T) {
	e := containerrig.Docker(t)
	s, original := e.Session(t), readConfig(t, e)
	steps, err := s.Guarder().PlanInstall(s.Ctx, s.GuardOptions())
	s.Apply(steps[:3], err)
	rejected := strings.Replace(original, "{", `{"no-such-setting": 1,`, 1)
	rig.Must(t, os.WriteFile(configPath(e), []byte(rejected), 0o600))
	if err := steps[3].Do(s.Ctx); err == nil || readConfig(t, e) != rejected {
		t.Errorf("the last step gives %v, and leaves %s", err, readConfig(t, e))
	}
}

func TestWithoutSystemdTheGuardRunsUnderAnySupervisor(t *testing.T) {
	e := containerrig.Docker(t)
	s := e.Session(t)
	opts := s.GuardOptions()
	d, err := docker.Open(schema.Target{}, rig.Lookup(append(e.Env(), "SANDHOLD_SYSTEMCTL=")))
	rig.Must(t, err)
	defer d.Close()
	guard := d.(drivers.Guarder)

	command := []string{opts.Executable, "guard", "run", "docker", d.Info().Endpoint}
	if _, err := guard.PlanInstall(s.Ctx, opts); !strings.Contains(fmt.Sprint(err), strings.Join(command, " ")) {
		t.Errorf("before the guard runs, the plan gives %v", err)
	}
	rig.Serve(t, nil, command...)
	rig.Eventually(t, func() error { _, err := guard.PlanInstall(s.Ctx, opts); return err })
	if s.Apply(guard.PlanInstall(s.Ctx, opts)); !s.Verify().Verified {
		t.Error("the guard is not in force")
	}
	if s.Apply(guard.PlanUninstall(s.Ctx, opts)); s.Verify().Verified {
		t.Error("the guard is still in force")
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	dir := rig.Dir(t)
	opts := drivers.GuardOptions{Executable: filepath.Join(dir, "100% of $HOME"), ConfigDir: dir}
	rig.Must(t, os.Symlink("/bin/true", opts.Executable))
	d, err := docker.Open(schema.Target{Host: "unix://" + dir + "/a b.sock"}, rig.Lookup(nil))
	rig.Must(t, err)
	files, err := d.(drivers.Guarder).GuardFiles(opts)
	rig.Must(t, err)
	for _, unit := range files[:2] {
		rig.Must(t, os.WriteFile(unit.Path, []byte(unit.Content), 0o644))
	}
	output, err := rig.Command(nil, "", "sh", "-c", `systemd-analyze verify "$@" 2>&1`, "sh", files[0].Path, files[1].Path)
	if err != nil || strings.Contains(output, "sandhold") {
		t.Errorf("systemd-analyze gives %s, %v", output, err)
	}
}
