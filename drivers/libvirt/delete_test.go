//go:build e2e

package libvirt_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestDeleteRemovesOnlyStorageThatIsTheDomainsAlone(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.define("other")
	attach := func(domain, target, disk string) {
		xml := fmt.Sprintf("<disk %s<target dev='%s'/></disk>", disk, target)
		rig.Must(t, os.WriteFile(f.engine.Path("disk.xml"), []byte(xml), 0o600))
		f.virsh("attach-device", "--config", domain, f.engine.Path("disk.xml"))
	}
	byPath := func(path string) string { return "type='file'><source file='" + path + "'/>" }
	byVolume := func(name string) string { return "type='volume'><source pool='disks' volume='" + name + ".img'/>" }
	disk := f.engine.Disk

	cases := []struct {
		path, xml string
		kept      bool
	}{
		{disk("by-volume"), byVolume("by-volume"), false},
		{disk("shared"), byPath(disk("shared")), true},
		{disk("base"), byPath(disk("base")), true},
		{disk("read-only"), byPath(disk("read-only")) + "<readonly/>", true},
		{disk("shareable"), byPath(disk("shareable")) + "<shareable/>", true},
		{f.engine.Path("no-pool.img"), byPath(f.engine.Path("no-pool.img")), true},
	}
	for i, c := range cases {
		rig.Must(t, os.WriteFile(c.path, make([]byte, 1<<20), 0o600))
		f.virsh("pool-refresh", "disks")
		attach("vm", fmt.Sprintf("vd%c", 'a'+i), c.xml)
	}
	attach("other", "vda", byVolume("shared"))
	f.virsh("vol-create-as disks overlay 1M --format qcow2 --backing-vol base.img --backing-vol-format raw")

	rig.Must(t, f.Delete(t.Context(), f.inspect("vm")))
	f.await("vm", schema.Missing)
	for _, c := range cases {
		if _, err := os.Stat(c.path); (err == nil) != c.kept {
			t.Errorf("%s: want it kept: %t; got %v", c.path, c.kept, err)
		}
	}
}

func TestDeleteWorksOnSavedAndTransientDomains(t *testing.T) {
	f := setup(t)
	f.create("saved")
	f.virsh("managedsave", "saved")
	f.virsh("create", f.engine.Provision(t, "transient"))
	for _, name := range []string{"saved", "transient"} {
		rig.Must(t, f.Delete(t.Context(), f.inspect(name)))
		f.await(name, schema.Missing)
		if _, err := os.Stat(f.engine.Disk(name)); err == nil {
			t.Errorf("the disk of %s remains", name)
		}
	}
}
