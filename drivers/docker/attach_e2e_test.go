//go:build e2e

package docker_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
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

// supervised is a guard that runs without systemd, and is not yet installed.
type supervised struct {
	guard drivers.Guarder
	containerrig.Session
	opts   drivers.GuardOptions
	plugin string
}

// supervise starts the guard for the daemon at host, and waits until it answers.
func supervise(t *testing.T, e *containerrig.Engine, host string) supervised {
	t.Helper()
	d, err := docker.Open(schema.Target{Host: host}, rig.Lookup([]string{"SANDHOLD_SYSTEMCTL="}))
	rig.Must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	g := supervised{guard: d.(drivers.Guarder), Session: e.Session(t)}
	g.opts = g.GuardOptions()
	rig.Serve(t, nil, g.opts.Executable, "guard", "run", "docker", host)
	rig.Eventually(t, func() error { _, err := g.install(); return err })

	files, err := g.guard.GuardFiles(g.opts)
	rig.Must(t, err)
	var config map[string][]string
	rig.Must(t, json.Unmarshal([]byte(files[len(files)-1].Content), &config))
	g.plugin = config["authorization-plugins"][0]
	return g
}

func (g supervised) install() ([]drivers.GuardStep, error) { return g.guard.PlanInstall(g.Ctx, g.opts) }

func (g supervised) uninstall() ([]drivers.GuardStep, error) {
	return g.guard.PlanUninstall(g.Ctx, g.opts)
}

// serveOtherPlugin runs the authorization plugin "other", which forbids listing images.
func serveOtherPlugin(t *testing.T) {
	rig.Isolated(t)
	rig.Must(t, os.MkdirAll("/run/docker/plugins", 0o755))
	listener, err := net.Listen("unix", "/run/docker/plugins/other.sock")
	rig.Must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"Implements": ["authz"], "Allow": %t}`, !strings.Contains(string(request), "/images/json"))
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// startDaemon runs the engine's daemon with a command line of the test's own. The engine must be down.
func startDaemon(t *testing.T, e *containerrig.Engine, flags ...string) *rig.Server {
	t.Helper()
	daemon := rig.Serve(t, nil, append([]string{"dockerd", "--config-file", configPath(e)}, flags...)...)
	rig.Eventually(t, func() error { _, err := e.Try("ps"); return err })
	return daemon
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("want an error with %q, got: %v", words, err)
	}
}

func TestAnotherAuthorizationPluginStaysInForce(t *testing.T) {
	serveOtherPlugin(t)
	e := containerrig.Docker(t)
	g, original := supervise(t, e, "unix://"+e.Socket), readConfig(t, e)
	otherIsInForce := func() {
		t.Helper()
		_, err := e.Try("images")
		wantError(t, err, "denied by plugin other")
	}
	list := func(plugin string) {
		editConfig(t, e, func(config map[string]any) { config["authorization-plugins"] = []string{plugin} })
	}
	plannedEarlier, err := g.install()
	rig.Must(t, err)
	e.Down(t)

	t.Log("A flag names the other plugin.")
	daemon := startDaemon(t, e, "--authorization-plugin", "other")
	_, err = g.install()
	wantError(t, err, "Remove that flag, list other under")
	wantError(t, plannedEarlier[0].Do(g.Ctx), "Remove that flag")
	if got := readConfig(t, e); got != original {
		t.Errorf("a refused install leaves %s", got)
	}
	otherIsInForce()
	list(g.plugin) // As an install by hand would leave it. dockerd would not start again.
	if g.Apply(g.uninstall()); strings.Contains(readConfig(t, e), "authorization-plugins") {
		t.Errorf("uninstall leaves %s", readConfig(t, e))
	}
	otherIsInForce()
	daemon.Stop()

	t.Log("Flags name both.")
	daemon = startDaemon(t, e, "--authorization-plugin=other", "--authorization-plugin="+g.plugin)
	if steps := g.Apply(g.install()); steps != 0 || !g.Verify().Verified {
		t.Errorf("install takes %d steps, and the status is %+v", steps, g.Verify())
	}
	_, err = g.uninstall()
	wantError(t, err, "cannot work without the guard")
	otherIsInForce()
	daemon.Stop()

	t.Log("The file names the other plugin, as the refusal advises.")
	list("other")
	e.Up(t)
	if g.Apply(g.install()); !g.Verify().Verified {
		t.Error("the guard is not in force")
	}
	otherIsInForce()
	g.Apply(g.uninstall())
	otherIsInForce()
}

func TestInstallFollowsTheDaemonsFlags(t *testing.T) {
	e := containerrig.Docker(t)
	g := supervise(t, e, "unix://"+e.Socket)
	e.Down(t)
	_, err := g.install()
	wantError(t, err, "start Docker")

	editConfig(t, e, func(config map[string]any) { delete(config, "pidfile") })
	file := filepath.Join(e.Dir, "engine.json")
	rig.Must(t, os.Rename(configPath(e), file))
	startDaemon(t, e, "--config-file", file, "-p", filepath.Join(e.Dir, "other.pid"), "--max-concurrent-downloads", "9")
	_, err = g.install()
	wantError(t, err, "reads "+file)

	rig.Must(t, os.Symlink(file, configPath(e)))
	steps, err := g.install()
	if g.Apply(steps, err); !g.Verify().Verified || !strings.Contains(steps[0].Summary, "ignores --max-concurrent-downloads") {
		t.Errorf("%q leaves the status %+v", steps[0].Summary, g.Verify())
	}
	// The warning is true: the daemon reports its default of 3.
	rig.Eventually(t, func() error {
		if event, err := e.Try("events", "--since=1h", "--until=0s", "--filter=type=daemon"); !strings.Contains(event, "max-concurrent-downloads=3") {
			return errors.Join(fmt.Errorf("the reload is reported as %q", event), err)
		}
		return nil
	})

	elsewhere := g
	elsewhere.opts.ConfigDir = t.TempDir()
	_, err = elsewhere.uninstall()
	wantError(t, err, "reads "+file)
	if g.Apply(g.uninstall()); g.Verify().Verified {
		t.Error("the guard is still in force")
	}
}
