package drivertest_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// harness has no Profile. Its driver is the fake, or a wrapper of it.
type harness struct {
	fake   *drivertest.Fake
	driver drivers.Driver
}

func (h harness) Open(testing.TB) drivers.Driver { return h.driver }

func (h harness) Create(_ testing.TB, name string) {
	h.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Running, StartedAt: time.Now()})
}

type profiled struct{ harness }

func (p profiled) Profile() drivertest.Profile {
	return drivertest.Profile{Conditional: p.fake.Conditional, CreateArmed: func(_ testing.TB, name string) {
		p.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Running, Revival: "autostart", Disposal: "an expiry"})
	}}
}

func TestTheFakeKeepsTheContract(t *testing.T) {
	plain, conditional, guarded := &drivertest.Fake{}, &drivertest.Fake{Conditional: true}, &drivertest.Fake{}
	t.Run("plain", func(t *testing.T) { drivertest.Run(t, harness{plain, plain}) })
	t.Run("conditional", func(t *testing.T) { drivertest.Run(t, profiled{harness{conditional, conditional}}) })
	t.Run("guarded", func(t *testing.T) { drivertest.Run(t, profiled{harness{guarded, guarded.WithGuard()}}) })
}

func TestTheFakeHasNoGuardUnlessAsked(t *testing.T) {
	if _, ok := drivers.As[drivers.Guarder](&drivertest.Fake{}); ok {
		t.Error("a plain Fake is a Guarder")
	}
}

func TestTheProbeOfAnInstalledGuardIsAWriteThatWatchersHearOf(t *testing.T) {
	fake := &drivertest.Fake{}
	guarder, _ := drivers.As[drivers.Guarder](fake.WithGuard())
	var calls []string
	fake.Intercept = func(_ context.Context, call drivertest.Call, next func() error) error {
		calls = append(calls, call.Method)
		return next()
	}
	heard := make(chan drivers.Ref, 16)
	go func() { _ = fake.Watch(t.Context(), nil, func(ref drivers.Ref) { heard <- ref }) }()
	<-heard

	verify := func(verified bool, announcements int, want ...string) {
		t.Helper()
		calls = nil
		before := len(heard)
		status, err := guarder.VerifyGuard(t.Context())
		rig.Must(t, err)
		if got := len(heard) - before; status.Verified != verified || got != announcements || !slices.Equal(calls, want) {
			t.Errorf("got %+v, by the calls %v, with %d announcements", status, calls, got)
		}
	}
	take := func(steps []drivers.GuardStep, err error) {
		t.Helper()
		rig.Must(t, err)
		for _, step := range steps {
			rig.Must(t, step.Do(t.Context()))
		}
	}
	verify(true, 2, "VerifyGuard", "Probe")
	take(guarder.PlanUninstall(t.Context(), drivers.GuardOptions{}))
	verify(false, 0, "VerifyGuard")
	take(guarder.PlanInstall(t.Context(), drivers.GuardOptions{}))
	verify(true, 2, "VerifyGuard", "Probe")
}
