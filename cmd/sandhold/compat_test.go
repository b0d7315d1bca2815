//go:build e2e && compat

package main

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
)

func TestTheReleasedBinary(t *testing.T) {
	if _, err := exec.LookPath("sandhold-released"); err != nil {
		t.Fatalf("%v: run make compat, which builds it", err)
	}
	for _, kind := range slices.Concat(processrig.Kinds(), engineKinds()) {
		if rig.Chosen(kind.Driver) {
			t.Run(kind.Name, func(t *testing.T) {
				runScripts(t, "compat/upgrade", kind)
				runScripts(t, "compat/fleet", kind)
			})
		}
	}
}

func TestTheReleasedAPICheckCanFail(t *testing.T) {
	runScripts(t, "compat/apidiff", processrig.Kinds()...)
}
