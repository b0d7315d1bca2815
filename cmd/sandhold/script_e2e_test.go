//go:build e2e

package main

import (
	"slices"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/internal/testing/rig/libvirtrig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

func engineKinds() []rig.Kind {
	// The cluster stays up once booted, so it goes last.
	return slices.Concat(containerrig.Kinds(), libvirtrig.Kinds(), kuberig.Kinds())
}

func TestScriptsOnEngines(t *testing.T) {
	for _, kind := range engineKinds() {
		if rig.Chosen(kind.Driver) {
			t.Run(kind.Name, func(t *testing.T) {
				folders := []string{"every", "engines", string(kind.Driver), "guards"}
				if kind.Driver == schema.Docker || kind.Driver == schema.Podman {
					folders = append(folders, "containers")
				}
				for _, folder := range folders {
					runScripts(t, folder, kind)
				}
			})
		}
	}
}

func TestScriptsOnAllEnginesAtOnce(t *testing.T) {
	kinds := slices.CompactFunc(slices.Concat(processrig.Kinds(), engineKinds()), func(a, b rig.Kind) bool { return a.Driver == b.Driver })
	if slices.ContainsFunc(kinds, func(kind rig.Kind) bool { return !rig.Chosen(kind.Driver) }) {
		t.Skip("ENGINE leaves one out")
	}
	runScripts(t, "together", kinds...)
}
