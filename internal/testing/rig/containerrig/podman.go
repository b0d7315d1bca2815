//go:build e2e

package containerrig

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sandhold/sandhold/drivers/podman"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

const containersConf = `[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
log_driver = "k8s-file"

[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "%[1]s/tmp"
events_logfile_path = "%[1]s/events"
hooks_dir = ["%[1]s/hooks"]

[network]
network_config_dir = "%[1]s/networks"
`

const storageConf = `[storage]
driver = "overlay"
graphroot = "%[1]s/data"
runroot = "%[1]s/run"
`

// Podman boots the service of Podman 4 or 5.
func Podman(t testing.TB, major int) *Engine {
	t.Helper()
	rig.Isolated(t)
	dir := rig.Dir(t)
	in := func(path string) string { return filepath.Join(dir, path) }

	client := "/usr/bin/podman"
	if major == 5 {
		client = rig.Tool(t, "podman-5/bin/podman")
	}
	local := []string{
		"PODMAN_IGNORE_CGROUPSV1_WARNING=1",
		"CONTAINERS_CONF=" + writeFile(t, in("containers.conf"), fmt.Sprintf(containersConf, dir)),
		"CONTAINERS_STORAGE_CONF=" + writeFile(t, in("storage.conf"), fmt.Sprintf(storageConf, dir)),
	}
	writeFile(t, in("hooks/.keep"), "")
	host := "unix://" + in("podman.sock")
	e := &Engine{
		Dir: dir, Socket: in("podman.sock"), driver: schema.Podman, open: podman.Open, client: client, clientEnv: local,
		env: append(local, "CONTAINER_HOST="+host, "RIG_GUARD_DIR="+in("hooks")), fixedPolicy: major == 4,
	}
	// Containers outlive the service, and their mounts would keep the folder from being removed.
	t.Cleanup(func() {
		_, _ = e.Try("pod", "rm", "--all", "--force", "--time=0")
		_, _ = e.Try("rm", "--all", "--force", "--depend", "--time=0")
	})
	e.boot(t, local, client, "system", "service", "--time=0", host)
	return e
}
