//go:build e2e

package moby_test

import (
	"testing"

	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/internal/testing/rig/hostrig"
	"github.com/sandhold/sandhold/schema"
)

// The suite itself runs on the host, so that the driver has only the rights of the engine's user.
func TestConformanceOnABootedHost(t *testing.T) {
	t.Parallel()
	for name, driver := range map[string]schema.Driver{"docker-26": schema.Docker, "rootless-podman": schema.Podman} {
		if !rig.Chosen(driver) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if hostrig.Inside() {
				drivertest.Run(t, containerrig.Installed(t, driver))
				return
			}
			h := hostrig.Boot(t)
			user := h.Root
			if driver == schema.Podman {
				user = h.Alice
				h.Root.Run(t, "loginctl enable-linger alice")
				user.Run(t, "systemctl --user enable --now podman.socket")
			}
			containerrig.LoadImage(t, user, driver)
			user.Rerun(t)
		})
	}
}
