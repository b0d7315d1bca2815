//go:build e2e

package kubernetes_test

import (
	"errors"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
)

func TestAClusterWithoutAgentSandboxCountsAsNotInstalled(t *testing.T) {
	detector, _ := drivers.As[drivers.Detector](kuberig.BootBare(t).Open(t))
	if err := detector.Detect(t.Context()); !errors.Is(err, drivers.ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
}
