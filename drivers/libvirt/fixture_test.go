//go:build e2e

package libvirt_test

import (
	"fmt"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/drivers/libvirt"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/libvirtrig"
	"github.com/sandhold/sandhold/schema"
)

func TestMain(m *testing.M) { rig.Main(m, schema.Libvirt, libvirt.RunGuard) }

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, libvirtrig.Boot(t))
}

type fixture struct {
	testing.TB
	drivers.Driver
	drivers.Disarmer
	drivers.Guarder
	engine *libvirtrig.Engine
}

func setup(t *testing.T) fixture {
	t.Parallel()
	return newFixture(t)
}

func newFixture(t testing.TB) fixture {
	engine := libvirtrig.Boot(t)
	d := engine.Open(t)
	t.Cleanup(func() { rig.Must(t, d.Close()) })
	return fixture{t, d, d.(drivers.Disarmer), d.(drivers.Guarder), engine}
}

func (f fixture) virsh(args ...string) string {
	f.Helper()
	return f.engine.Must(f, args...)
}

func (f fixture) create(name string) {
	f.Helper()
	f.engine.Create(f, name)
}

// define makes a domain that is off.
func (f fixture) define(name string) drivers.Sandbox {
	f.Helper()
	f.virsh("define", f.engine.Provision(f, name))
	return f.inspect(name)
}

func (f fixture) inspect(name string) drivers.Sandbox {
	f.Helper()
	sb, err := f.Inspect(f.Context(), drivers.Ref{Name: name})
	rig.Must(f, err)
	return sb
}

func (f fixture) await(name string, phase schema.Phase) (sb drivers.Sandbox) {
	f.Helper()
	rig.Eventually(f, func() error {
		if sb = f.inspect(name); sb.Phase != phase {
			return fmt.Errorf("%s is %s (%s), want %s", name, sb.Phase, sb.Detail, phase)
		}
		return nil
	})
	return sb
}

func (f fixture) expectState(name, want string) {
	f.Helper()
	if got := f.virsh("domstate", "--reason", name); got != want {
		f.Fatalf("%s is %q, want %q", name, got, want)
	}
}

func (f fixture) mark(name string, state schema.HoldState) {
	f.Helper()
	sb := f.inspect(name)
	hold := schema.Hold{ID: "INC-1", State: state, Reason: "odd <traffic> & more"}
	rig.Must(f, f.Mark(f.Context(), sb, []schema.Record{{Name: name, NativeID: sb.NativeID, Hold: hold}}))
}

func (f fixture) markers(name string) []schema.Record {
	f.Helper()
	records, err := f.Markers(f.Context(), f.inspect(name))
	rig.Must(f, err)
	return records
}
