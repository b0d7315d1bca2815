//go:build e2e

package libvirt_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestAMarkerOutlastsARedefinitionThatSandholdStops(t *testing.T) {
	f := setup(t)
	f.create("vm")
	rig.Must(t, os.WriteFile(f.engine.Path("unmarked.xml"), []byte(f.virsh("dumpxml", "--inactive", "vm")), 0o600))
	f.mark("vm", schema.Active)
	f.virsh("define", f.engine.Path("unmarked.xml"))
	rig.Must(t, f.Suspend(t.Context(), f.inspect("vm"), 0))
	if got := f.markers("vm"); len(got) != 1 {
		t.Errorf("the markers are %+v", got)
	}
}

func TestAMarkerOutlastsARenameAndARestoreOfOlderMemory(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.mark("vm", schema.Released)
	f.virsh("domrename vm renamed; start renamed; managedsave renamed")
	f.mark("renamed", schema.Active)
	f.virsh("start", "renamed")
	if got := ledger.New(f.markers("renamed")).Binding(f.inspect("renamed")); len(got) != 2 {
		t.Errorf("the holds are %+v", got)
	}
	if f.engine.DropMarker(t, "renamed"); len(f.markers("renamed")) != 0 {
		t.Error("the rig left a marker")
	}
}

func TestAnUnreadableMarkerIsAFault(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.virsh("metadata", "vm", "https://sandhold.github.io/marker/x", "--key", "s", "--set", `<marker>{"format":2}</marker>`)
	if got := f.markers("vm"); len(got) != 1 || !strings.Contains(got[0].Fault, "newer sandhold") {
		t.Errorf("the markers are %+v", got)
	}
}

func BenchmarkObserve(b *testing.B) {
	f := newFixture(b)
	defined := 0
	for _, n := range []int{10, 100, 1000} {
		var commands []string
		for ; defined < n; defined++ {
			path := f.engine.Provision(b, fmt.Sprint("vm", defined))
			rig.Must(b, os.Remove(f.engine.Disk(fmt.Sprint("vm", defined))))
			commands = append(commands, "define "+path)
		}
		f.virsh(strings.Join(commands, ";"))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var snapshot drivers.Snapshot
			for b.Loop() {
				var err error
				snapshot, err = f.Observe(b.Context(), nil)
				rig.Must(b, err)
			}
			if len(snapshot.Sandboxes) != n {
				b.Fatalf("it lists %d", len(snapshot.Sandboxes))
			}
		})
	}
}
