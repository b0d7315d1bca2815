//go:build e2e

package containerrig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sandhold/sandhold/drivers/docker"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Docker boots a daemon, with more flags if any are given. Its client has compose.
func Docker(t testing.TB, flags ...string) *Engine {
	t.Helper()
	rig.Isolated(t)
	dir := rig.Dir(t)
	in := func(path string) string { return filepath.Join(dir, path) }

	settings, err := json.MarshalIndent(map[string]any{
		"hosts": []string{"unix://" + in("docker.sock")}, "pidfile": in("pid"), "deprecated-key-path": in("key.json"),
		"data-root": in("data"), "exec-root": in("exec"), "shutdown-timeout": 1,
		"bridge": "none", "iptables": false, "ip-forward": false, "ip-masq": false,
	}, "", "  ")
	rig.Must(t, err)
	daemon := append([]string{"dockerd", "--config-file", writeFile(t, in("etc/daemon.json"), string(settings))}, flags...)

	client, err := exec.LookPath("docker")
	rig.Must(t, err)
	rig.Must(t, os.MkdirAll(in("client/cli-plugins"), 0o755))
	rig.Must(t, os.Symlink(rig.Tool(t, "compose/bin/docker-compose"), in("client/cli-plugins/docker-compose")))

	env := []string{"DOCKER_HOST=unix://" + in("docker.sock"), "DOCKER_CONFIG=" + in("client")}
	e := &Engine{
		Dir: dir, Socket: in("docker.sock"), driver: schema.Docker, open: docker.Open, client: client, clientEnv: env,
		env: append(env, "RIG_GUARD_DIR="+in("etc"), "SANDHOLD_SYSTEMCTL="+serveSystemd(t)),
	}
	e.boot(t, nil, daemon...)
	return e
}

// StopGuard takes Docker's guard and its socket away, behind the daemon's back.
func (e *Engine) StopGuard(t testing.TB) {
	t.Helper()
	_, err := rig.Command(nil, "", rig.Lookup(e.env)("SANDHOLD_SYSTEMCTL"), "stop", "sandhold*")
	rig.Must(t, err)
}
