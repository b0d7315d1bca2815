package reconcile_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

func TestANoOpPlanMakesOneCallAtAnySize(t *testing.T) {
	for _, size := range []int{1, 2000} {
		y := newYard(t)
		plan, err := y.Plan(t.Context(), y.fleet(size), reconcile.Options{})
		y.must(err)
		if calls, _ := y.drain(); !maps.Equal(calls, map[string]int{"Observe": 1}) || plan.Unchanged != size {
			t.Errorf("%d sandboxes: %d unchanged, by %v", size, plan.Unchanged, calls)
		}
	}
}

func TestHoldingOneSandboxDoesNotListTheFleet(t *testing.T) {
	y := newYard(t)
	y.fleet(100)
	y.hold("box-000042")
	if calls, _ := y.drain(); calls["Observe"] > 0 {
		t.Error(calls)
	}
}

func TestAHungTargetDelaysNoOther(t *testing.T) {
	inBubble(t, func(y *yard) {
		hung := &drivertest.Fake{Endpoint: "hung", Intercept: func(ctx context.Context, _ drivertest.Call, _ func() error) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		store, err := state.Open(t.Context(), y.path)
		y.must(err)
		defer store.Close()
		r := reconcile.New(reconcile.Config{Store: store, Open: func(target schema.Target) (drivers.Driver, error) {
			return map[schema.Driver]drivers.Driver{schema.Docker: y.fake, schema.Podman: hung}[target.Driver], nil
		}})
		desired := declaring(y.add("box", schema.ModeSuspended), schema.Sandbox{Key: "far", Address: schema.Address{Target: "podman", Name: "far"}})
		done := make(chan error)
		go func() {
			_, err := r.Converge(y.Context(), desired, reconcile.Options{})
			done <- err
		}()
		after(time.Second)
		y.expect("box", schema.Suspended)
		if problem, _ := errors.AsType[*reconcile.Problem](<-done); problem == nil || problem.Code != reconcile.CodeUnreachable {
			t.Errorf("got %v", problem)
		}
	})
}

func TestAnImageMatchesHoweverItIsSpelled(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	for _, c := range []struct {
		runs, asked string
		want        bool
	}{
		{"alpine", "docker.io/library/alpine:latest", true},
		{"example.com/agent:1", "example.com/agent:1", true},
		{"example.com/agent:1@" + digest, "example.com/agent:1", true},
		{"example.com/agent@" + digest, digest, true},
		{"example.com/agent:1", "example.com/agent:10", false},
		{"example.com/agent:1", "example.com/agent", false},
		{"example.com/agent:1", "agent:1", false},
	} {
		y := newYard(t)
		y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running, Images: []string{c.runs}})
		scope := reconcile.Scope{Targets: []string{"docker"}, Match: &schema.Match{Image: c.asked}}
		if _, err := y.Hold(t.Context(), schema.Desired{}, reconcile.HoldRequest{Scope: scope, Reason: "test", DryRun: true}); (err == nil) != c.want {
			t.Errorf("%s on %s: %v", c.asked, c.runs, err)
		}
	}
}

func TestASavedPlanIsNotStaleForWhatElseHappened(t *testing.T) {
	y := newYard(t)
	desired := declaring(y.add("done", schema.ModeSuspended), y.add("moved", schema.ModeSuspended), y.add("other", ""), y.add("todo", schema.ModeSuspended))
	plan, err := y.Plan(t.Context(), desired, reconcile.Options{})
	y.must(err)
	var saved bytes.Buffer
	y.must(plan.Save(&saved))

	y.hold("other")
	y.force("done", schema.Suspended)
	y.force("moved", schema.Paused)
	plan, _ = y.LoadPlan(t.Context(), &saved, reconcile.Options{})
	report, err := y.Apply(t.Context(), plan)
	if err == nil || err.Error() != "moved: the plan is stale: it was Running, and is now Paused; plan again" || len(report.Changes) != 2 {
		t.Errorf("%v\n%+v", err, report.Changes)
	}
	y.expect("todo", schema.Suspended)
	y.expect("moved", schema.Paused)
}
