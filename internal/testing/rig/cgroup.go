//go:build e2e

package rig

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// The tmpfs hides this machine's own hierarchies, whichever version they are.
const enterCgroup = `mount -t tmpfs tmpfs /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p "$0"
echo $$ >"$0/cgroup.procs"
exec "$@"`

// InCgroup returns a command line that runs argv as systemd needs it: in a new cgroup, and in a
// mount namespace that has cgroup v2 alone. scripts/isolate removes the cgroup at the end.
func InCgroup(argv ...string) []string {
	cgroup := filepath.Join("/sys/fs/cgroup", filepath.Base(os.TempDir()), rand.Text())
	return append([]string{"unshare", "--mount", "--cgroup", "sh", "-ec", enterCgroup, cgroup}, argv...)
}
