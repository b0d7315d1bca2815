//go:build e2e

package containerrig

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// startManager runs a systemd that keeps all it has in the folder $HOME. Only its own mount namespace
// looks booted, and has none of the machine's user units that would start by themselves.
const startManager = `mkdir -p /run/systemd
mount -t tmpfs tmpfs /run/systemd
mkdir /run/systemd/system
for units in /etc/systemd/user /usr/lib/systemd/user/*.wants /usr/lib/systemd/user-*generators; do
	[ ! -d "$units" ] || mount -t tmpfs tmpfs "$units"
done
exec /lib/systemd/systemd --user --log-target=console`

// serveSystemd starts a real systemd as a user's service manager, which needs no booted host, to
// run the units of one daemon's guard. It returns the path of a systemctl that talks to it.
func serveSystemd(t testing.TB) string {
	t.Helper()
	dir := rig.Dir(t)
	env := []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}
	manager := rig.Serve(t, env, rig.InCgroup("sh", "-ec", startManager)...)
	systemctl := writeFile(t, filepath.Join(dir, "systemctl"), fmt.Sprintf(
		"#!/bin/sh\nHOME=%[1]s XDG_RUNTIME_DIR=%[1]s exec /usr/bin/nsenter --mount --target %d /bin/systemctl --user \"$@\"\n", dir, manager.Pid))
	rig.Eventually(t, func() error { _, err := rig.Command(nil, "", systemctl, "is-active", "default.target"); return err })
	return systemctl
}
