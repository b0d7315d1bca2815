package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

// openOwn is [openWithFaults], but ends a command that is about to reach an engine of the machine.
func openOwn(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	if locator, has := rig.Locators()[target.Driver]; has && target.Host == "" && getenv(locator) == "" {
		panic(fmt.Sprintf("this test has not set %s: take its environment from rig.Env", locator))
	}
	return openWithFaults(target, getenv)
}

func TestAScriptCanReachNoEngineOfTheMachine(t *testing.T) {
	getenv := rig.Lookup(newStage(t, processrig.Kinds()).env)
	for name := range backends {
		locator, has := rig.Locators()[schema.Driver(name)]
		if !has && schema.Driver(name) != schema.Process {
			t.Errorf("rig.Locators lacks the driver %s", name)
		}
		if has && !strings.Contains(getenv(locator), strings.TrimSuffix(os.TempDir(), "/")+"/rig") {
			t.Errorf("%s is %q, which is not in a folder of the script's own", locator, getenv(locator))
		}
	}
}
