//go:build e2e

package kubernetes_test

import (
	"testing"

	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/rig/kuberig"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, kuberig.Boot(t))
}
