//go:build e2e

package libvirt_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/libvirtrig"
	"github.com/sandhold/sandhold/schema"
)

func TestNothingInADomainsXMLHidesIt(t *testing.T) {
	f := setup(t)
	oddities := []string{
		`<x:ሀ xmlns:x="urn:x" ሀ="1">a</x:ሀ>`,
		`<x:a:b xmlns:x="urn:x" a:b:c="1"/>`,
		`<x:a xmlns:x="urn:x" b="&e;"><?ሀ b?><![CDATA[<ሀ &]]><!-- <é " -->&e;</x:a>`,
		`<x:a xmlns:x="urn:x"><name>other</name><uuid>other</uuid></x:a>`,
	}
	var names []string
	for i, metadata := range oddities {
		name := fmt.Sprint("vm", i)
		path := f.engine.Provision(t, name)
		plain, err := os.ReadFile(path)
		rig.Must(t, err)
		odd := strings.Replace(string(plain), "<memory", "<metadata>"+metadata+"</metadata><memory", 1)
		rig.Must(t, os.WriteFile(path, []byte(`<!DOCTYPE domain [<!ENTITY e "v">]>`+odd), 0o600))
		f.virsh("define", path)
		names = append(names, name)
	}
	f.define("latin")
	f.virsh("desc", "latin", "caf\xe9 \uffff \x01")

	for _, name := range append(names, "latin") {
		f.mark(name, schema.Active)
		if got := f.markers(name); len(got) != 1 || got[0].Name != name || got[0].Reason != "odd <traffic> & more" {
			t.Errorf("%s has the markers %+v", name, got)
		}
	}
	if snapshot, err := f.Observe(t.Context(), nil); err != nil || len(snapshot.Sandboxes) != len(names)+1 {
		t.Errorf("Observe gives %+v, %v", snapshot, err)
	}
}

// A guest that sleeps can set an alarm, and wake by itself.
func TestASleepingGuestDoesNotPassForFrozen(t *testing.T) {
	f := setup(t)
	f.create("vm")
	f.engine.Tell(t, "vm", libvirtrig.Sleep)
	sb := f.await("vm", schema.Paused)
	if sb.Frozen() {
		t.Error("it counts as frozen")
	}
	rig.Must(t, f.Driver.(drivers.Freezer).Freeze(t.Context(), sb))
	f.expectState("vm", "paused (user)")
	if !f.inspect("vm").Frozen() {
		t.Error("it does not count as frozen")
	}
}
