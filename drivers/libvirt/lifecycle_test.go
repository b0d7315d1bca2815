//go:build e2e

package libvirt_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/libvirtrig"
	"github.com/sandhold/sandhold/schema"
)

func TestAGuestIsAskedToShutDownOnlyIfItCanListen(t *testing.T) {
	f := setup(t)
	f.create("vm")
	f.engine.Write(t, "vm", "sentinel")
	order := func(o libvirtrig.Order) func() { return func() { f.engine.Tell(t, "vm", o) } }
	for _, c := range []struct {
		before func()
		phase  schema.Phase
		grace  time.Duration
		end    string
	}{
		{order(libvirtrig.Ping), schema.Running, time.Hour, "shutdown"},
		{order(libvirtrig.Ping), schema.Running, 0, "destroyed"},
		{order(libvirtrig.IgnoreButton), schema.Running, time.Second, "destroyed"},
		{func() { f.virsh("suspend", "vm") }, schema.Paused, time.Hour, "destroyed"},
		{order(libvirtrig.Sleep), schema.Paused, time.Hour, "destroyed"},
		{order(libvirtrig.Panic), schema.Failed, time.Hour, "destroyed"},
	} {
		c.before()
		sb := f.await("vm", c.phase)
		if sb.Stopped() {
			t.Errorf("%s counts as stopped", sb.Phase)
		}
		rig.Must(t, f.Suspend(t.Context(), sb, c.grace))
		f.expectState("vm", "shut off ("+c.end+")")
		rig.Must(t, f.Resume(t.Context(), sb))
	}
	if got := f.engine.Read(t, "vm"); got != "sentinel" {
		t.Errorf("the disk has %q", got)
	}
}

func TestAGuestThatMissesTheButtonWhileBootingStillShutsDown(t *testing.T) {
	f := setup(t)
	sb := f.define("vm")
	rig.Must(t, f.Resume(t.Context(), sb))
	rig.Must(t, f.Suspend(t.Context(), sb, time.Hour))
	f.expectState("vm", "shut off (shutdown)")
}

func TestResumeWakesASleepingOrSavedGuest(t *testing.T) {
	f := setup(t)
	f.create("vm")
	f.virsh("managedsave", "--paused", "vm")
	sb := f.await("vm", schema.Suspended)
	if len(sb.Warnings) != 1 || !strings.Contains(sb.Warnings[0], "managed save") {
		t.Errorf("the warnings are %q", sb.Warnings)
	}
	rig.Must(t, f.Resume(t.Context(), sb))
	f.expectState("vm", "running (unpaused)")

	f.engine.Tell(t, "vm", libvirtrig.Sleep)
	rig.Must(t, f.Resume(t.Context(), f.await("vm", schema.Paused)))
	f.await("vm", schema.Running)
}

func TestWhatAStopWouldDestroyOrAnotherRunsIsNeverStopped(t *testing.T) {
	f := setup(t)
	f.virsh("create", f.engine.Provision(t, "transient"))
	f.create("owned")
	f.virsh("metadata", "owned", "http://openstack.org/xmlns/libvirt/nova/1.1", "--key", "nova", "--set", "<instance/>")
	if a, b := f.inspect("transient"), f.inspect("owned"); a.Transient == "" || b.Transient != "" || b.Owner != "OpenStack Nova" {
		t.Errorf("%+v\n%+v", a, b)
	}
	for _, name := range []string{"transient", "owned"} {
		if err := f.Suspend(t.Context(), drivers.Sandbox{Ref: drivers.Ref{Name: name}}, 0); !errors.Is(err, drivers.ErrNoEffect) {
			t.Errorf("Suspend of %s gives %v", name, err)
		}
		f.expectState(name, "running (booted)")
		if f.mark(name, schema.Active); len(f.markers(name)) != 1 {
			t.Errorf("%s has the markers %+v", name, f.markers(name))
		}
	}
}

func TestAutostartIsOffWhileSuspendedAndBackAfterAResume(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.define("control")
	f.virsh("autostart vm; autostart control")
	sb := f.inspect("vm")
	if sb.Revival != "autostart" {
		t.Errorf("Revival is %q", sb.Revival)
	}
	rig.Must(t, errors.Join(f.DisarmRevival(t.Context(), sb), f.DisarmRevival(t.Context(), sb)))

	f.engine.Down(t)
	f.engine.Up(t)
	f.await("control", schema.Running)
	if sb = f.inspect("vm"); sb.Phase != schema.Suspended || sb.Revival != "" {
		t.Fatalf("after a boot of the host it is %s, with Revival %q", sb.Phase, sb.Revival)
	}

	rig.Must(t, os.Rename(f.engine.Disk("vm"), f.engine.Path("aside")))
	if err := f.Resume(t.Context(), sb); !errors.Is(err, drivers.ErrNoEffect) || f.inspect("vm").Revival != "" {
		t.Errorf("a start without its disk gives %v, and Revival %q", err, f.inspect("vm").Revival)
	}
	rig.Must(t, os.Rename(f.engine.Path("aside"), f.engine.Disk("vm")))
	rig.Must(t, f.Resume(t.Context(), sb))
	if f.inspect("vm").Revival == "" {
		t.Error("autostart was not restored")
	}

	f.virsh("autostart", "--disable", "vm")
	rig.Must(t, errors.Join(f.Suspend(t.Context(), sb, 0), f.Resume(t.Context(), sb)))
	if f.inspect("vm").Revival != "" {
		t.Error("autostart was restored a second time, against its user's wish")
	}
}
