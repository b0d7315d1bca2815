package process_test

import (
	"testing"

	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, processrig.Kinds()[0].Boot(t))
}
