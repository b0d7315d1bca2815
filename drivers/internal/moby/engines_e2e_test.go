//go:build e2e

package moby_test

import (
	"testing"

	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/rig"
	"github.com/sandhold/sandhold/internal/rig/containerrig"
)

func TestConformance(t *testing.T) {
	onEach(t, func(t *testing.T, e *containerrig.Engine) { drivertest.Run(t, e) })
}

// onEach runs a test on a new engine of each kind.
func onEach(t *testing.T, test func(*testing.T, *containerrig.Engine)) {
	t.Parallel()
	for _, kind := range containerrig.Kinds() {
		if rig.Chosen(kind.Driver) {
			t.Run(kind.Name, func(t *testing.T) {
				t.Parallel()
				test(t, kind.Boot(t).(*containerrig.Engine))
			})
		}
	}
}
