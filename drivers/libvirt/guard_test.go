//go:build e2e

package libvirt_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

const refusal = `vm is held by INC-1 "odd <traffic> & more"; to release it: sandhold release libvirt/vm --hold-id INC-1`

// install has the hook run sandhold through a link, whose name needs quoting.
func (f fixture) install() drivers.GuardOptions {
	f.Helper()
	self, err := os.Executable()
	rig.Must(f, err)
	opts := drivers.GuardOptions{Executable: f.engine.Path("sand hold's $link"), ConfigDir: f.engine.Path("etc")}
	rig.Must(f, os.Symlink(self, opts.Executable))
	f.take(f.PlanInstall(f.Context(), opts))
	return opts
}

func (f fixture) take(steps []drivers.GuardStep, err error) {
	f.Helper()
	rig.Must(f, err)
	for _, step := range steps {
		rig.Must(f, step.Do(f.Context()))
	}
}

func (f fixture) expectRefusal(args ...string) {
	f.Helper()
	if _, err := f.engine.Virsh(args...); err == nil || !strings.Contains(err.Error(), refusal) {
		f.Fatalf("virsh %s gives %v", args, err)
	}
}

// expectVerified also checks that verifying writes nothing.
func (f fixture) expectVerified(want bool) {
	f.Helper()
	files := func() map[string]int64 {
		changed := map[string]int64{}
		rig.Must(f, filepath.Walk(f.engine.Path("."), func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				changed[path] = info.ModTime().UnixNano()
			}
			return err
		}))
		return changed
	}
	before := files()
	if status, err := f.VerifyGuard(f.Context()); err != nil || status.Verified != want || status.RefusesThaw {
		f.Fatalf("VerifyGuard gives %+v, %v", status, err)
	}
	if !maps.Equal(before, files()) {
		f.Error("verifying changed the daemon's files")
	}
}

func TestTheGuardRefusesAHeldDomainUntilItIsReleasedOrUninstalled(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.define("free")
	f.mark("vm", schema.Active)
	f.expectVerified(false)
	opts := f.install()
	f.expectVerified(true)
	if steps, err := f.PlanInstall(t.Context(), opts); len(steps) != 0 || err != nil {
		t.Errorf("a second install has the steps %+v, %v", steps, err)
	}

	f.expectRefusal("start", "vm")
	if err := f.Resume(t.Context(), f.inspect("vm")); !errors.Is(err, drivers.ErrNoEffect) || !strings.HasSuffix(err.Error(), "start: "+refusal) {
		t.Errorf("Resume gives %v", err)
	}
	f.virsh("start free; destroy free")
	f.mark("vm", schema.Released)
	f.virsh("start", "vm")

	f.mark("free", schema.Active)
	f.take(f.PlanUninstall(t.Context(), opts))
	f.expectVerified(false)
	f.virsh("start", "free")
}

func TestTheGuardRefusesEveryWayOfStartingFromOlderXML(t *testing.T) {
	f := setup(t)
	f.install()
	f.create("vm")
	unmarked, memory := f.engine.Path("unmarked.xml"), f.engine.Path("memory")
	rig.Must(t, os.WriteFile(unmarked, []byte(f.virsh("dumpxml", "--inactive", "vm")), 0o600))
	f.virsh("save vm " + memory + "; start vm; managedsave vm")
	f.mark("vm", schema.Active)

	f.expectRefusal("start", "vm")
	f.expectRefusal("restore", memory)
	f.expectRefusal("create", unmarked)
	if sb := f.inspect("vm"); len(sb.Warnings) == 0 || len(f.markers("vm")) != 1 {
		t.Errorf("the refusals lost the managed save or the marker: %+v", sb)
	}
}

func TestTheGuardKillsNoGuestWhenTheDaemonRestarts(t *testing.T) {
	f := setup(t)
	f.install()
	f.create("vm")
	f.mark("vm", schema.Active)
	f.engine.Down(t)
	f.engine.Up(t)
	f.engine.Write(t, "vm", "alive")
	f.virsh("suspend vm; resume vm") // No hook sees this, as the manual says.
	f.expectVerified(true)
}

func TestAGuardWithoutItsProgramRefusesOnlyMarkedDomains(t *testing.T) {
	f := setup(t)
	opts := f.install()
	f.define("vm")
	f.define("free")
	f.mark("vm", schema.Active)
	rig.Must(t, os.Remove(opts.Executable))
	f.expectVerified(false)
	if err := f.engine.Start(t, "vm"); err == nil || !strings.Contains(err.Error(), "is missing: restore it") {
		t.Errorf("starting the held domain gives %v", err)
	}
	f.virsh("start", "free")
	f.take(f.PlanUninstall(t.Context(), opts))
	f.virsh("start", "vm")
}

func TestTheLongestRefusalArrivesWhole(t *testing.T) {
	f := setup(t)
	f.install()
	sb := f.define("vm")
	hold := schema.Hold{ID: strings.Repeat("I", 63), Reason: strings.Repeat("é", schema.MaxReasonBytes/2)}
	rig.Must(t, f.Mark(t.Context(), sb, []schema.Record{{Name: "vm", Hold: hold}}))
	if err := f.engine.Start(t, "vm"); err == nil || !strings.Contains(err.Error(), "--hold-id "+hold.ID) {
		t.Errorf("virsh start gives %v", err)
	}
}
