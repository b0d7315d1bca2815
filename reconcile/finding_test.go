package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// twoEngines returns a Reconciler for which the yard is docker, a second fake for podman, and files that name both.
func (y *yard) twoEngines() (*reconcile.Reconciler, *drivertest.Fake, schema.Desired) {
	podman := &drivertest.Fake{Endpoint: "podman"}
	r := y.over(func(target schema.Target) drivers.Driver {
		if target.Driver == schema.Podman {
			return podman
		}
		return y.fake
	})
	return r, podman, schema.Desired{Targets: map[string]schema.Target{"docker": {Driver: schema.Docker}, "podman": {Driver: schema.Podman}}}
}

func holdOn(names ...string) reconcile.HoldRequest {
	return reconcile.HoldRequest{Scope: reconcile.Scope{Names: names}, Reason: "test"}
}

func ofTeam(name, team string) drivers.Sandbox {
	return drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Running, Labels: map[string]string{"team": team}}
}

func TestAProgramReachesNoEngineThatItHasNotAskedFor(t *testing.T) {
	y := newYard(t)
	y.add("web", "")
	if _, err := y.Hold(t.Context(), schema.Desired{}, holdOn("web")); err == nil {
		t.Error("a bare name was found with no target to look at")
	}
	_, err := y.Status(t.Context(), schema.Desired{}, reconcile.StatusRequest{OpenHolds: true})
	y.must(err)
	if calls, _ := y.drain(); len(calls) > 0 {
		t.Errorf("it made the calls %v", calls)
	}
}

func TestABareNameCostsOneLookMoreThanAnAddressAndNoListing(t *testing.T) {
	callsFor := func(name string) map[string]int {
		y := newYard(t)
		y.add("web", "")
		_, err := y.Hold(t.Context(), declaring(y.add("other", "")), holdOn(name))
		y.must(err)
		y.expect("web", schema.Suspended)
		calls, _ := y.drain()
		return calls
	}
	byAddress, byName := callsFor("docker/web"), callsFor("web")
	if byAddress["Inspect"]++; !maps.Equal(byAddress, byName) || byName["Observe"] > 0 {
		t.Errorf("got %v, want %v", byName, byAddress)
	}
}

func TestAnAddressWaitsForNoSearch(t *testing.T) {
	y := newYard(t)
	r, podman, files := y.twoEngines()
	y.add("urgent", "")
	stopped := make(chan struct{})
	y.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Suspend" && call.Name == "urgent" {
			close(stopped)
		}
		return nil
	})
	podman.Add(ofTeam("sought", "ml"))
	podman.Intercept = func(ctx context.Context, _ drivertest.Call, next func() error) error {
		select {
		case <-stopped:
			return next()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	done, err := r.Hold(t.Context(), files, holdOn("sought", "docker/urgent"))
	if err != nil || len(done.Sandboxes) != 2 {
		t.Errorf("got %+v and %v", done.Sandboxes, err)
	}
}

func TestANameIsNotEnoughWhileAnotherEngineIsDown(t *testing.T) {
	y := newYard(t)
	r, podman, files := y.twoEngines()
	y.add("web", "")
	podman.Intercept = func(context.Context, drivertest.Call, func() error) error { return errors.New("connection refused") }
	done, err := r.Hold(t.Context(), files, holdOn("web"))
	if err == nil || done.Problems[0].Code != reconcile.CodeUnreachable || !strings.Contains(err.Error(), "if you mean docker/web") {
		t.Errorf("got %v", err)
	}
	y.expect("web", schema.Running)
}

func TestWhatIsOutsideTheBoundsFitsNoName(t *testing.T) {
	for name, bounds := range map[string]reconcile.Bounds{"target": {Target: "docker"}, "label": {Labels: map[string]string{"team": "ml"}}} {
		t.Run(name, func(t *testing.T) {
			y := newYard(t)
			r, podman, files := y.twoEngines()
			y.fake.Add(ofTeam("twin", "ml"))
			y.fake.Add(ofTeam("keyed", "ml"))
			podman.Add(ofTeam("twin", "web"))
			podman.Add(ofTeam("secret", "web"))
			files.Sandboxes = []schema.Sandbox{{Key: "keyed", Address: schema.Address{Target: "podman", Name: "secret"}}}

			// Neither a namesake nor a key out there keeps a name from finding what is within.
			_, err := r.Within(bounds).Hold(t.Context(), files, holdOn("twin", "keyed"))
			y.must(err)
			y.expect("twin", schema.Suspended)
			y.expect("keyed", schema.Suspended)
			for _, outside := range []string{"secret", "secrte", "twni", "pod/secret", "containerd://0123456789ab"} {
				if _, err := r.Within(bounds).Hold(t.Context(), files, holdOn(outside)); fmt.Sprint(err) != outside+" does not exist" {
					t.Errorf("%s gives %v", outside, err)
				}
			}
			if podman.Get("twin").Stopped() || podman.Get("secret").Stopped() {
				t.Error("a sandbox outside the bounds was stopped")
			}
		})
	}
}

func TestOnlyWhatTakesABareNameTakesAProcess(t *testing.T) {
	y := newYard(t)
	_, err := y.Suspend(t.Context(), declaring(y.add("web", "")), reconcile.Scope{PID: 4711})
	if !strings.Contains(fmt.Sprint(err), "no process ID") {
		t.Errorf("got %v", err)
	}
	y.expect("web", schema.Running)
}

func TestAnIDIsNotHeldAsANameWhileItsEngineIsDown(t *testing.T) {
	y := newYard(t)
	y.inject(func(context.Context, drivertest.Call) error { return errors.New("connection refused") })
	done, err := y.Hold(t.Context(), schema.Desired{}, holdOn("docker/e132ae1469f6"))
	if _, events := y.drain(); err == nil || done.Problems[0].Code != reconcile.CodeUnreachable || len(events) > 0 {
		t.Errorf("got %v, and recorded %v", err, events)
	}
}
