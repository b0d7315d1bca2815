//go:build e2e

package containerrig

import (
	"os"
	"testing"

	"github.com/sandhold/sandhold/drivers/docker"
	"github.com/sandhold/sandhold/drivers/podman"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/hostrig"
	"github.com/sandhold/sandhold/schema"
)

// LoadImage gives [Image] to a user's Docker or Podman on a booted host.
func LoadImage(t testing.TB, user hostrig.User, driver schema.Driver) {
	t.Helper()
	_, err := rig.Command(nil, rootFS(t), user.Argv(string(driver), "import", "--change", `CMD ["/bin/idle"]`, "-", Image)...)
	rig.Must(t, err)
}

// Installed returns the Docker or Podman of the booted host that the test binary runs inside.
// The driver finds the engine as it would for the user. The engine cannot be taken down.
func Installed(t testing.TB, driver schema.Driver) *Engine {
	t.Helper()
	if !hostrig.Inside() {
		t.Fatal("a test may use an installed engine only inside a host that it has booted")
	}
	e := &Engine{driver: driver, open: docker.Open, client: string(driver), env: os.Environ(), clientEnv: os.Environ()}
	if driver == schema.Podman {
		e.open = podman.Open
	}
	return e
}
