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

func TestAHungTargetDelaysNoOtherNorAHoldThatWaitsForNoCount(t *testing.T) {
	for _, limit := range []*int{nil, new(5)} {
		inBubble(t, func(y *yard) {
			hung := &drivertest.Fake{Endpoint: "hung", Intercept: func(ctx context.Context, _ drivertest.Call, _ func() error) error {
				<-ctx.Done()
				return ctx.Err()
			}}
			r := y.over(func(target schema.Target) drivers.Driver {
				return map[schema.Driver]drivers.Driver{schema.Docker: y.fake, schema.Podman: hung}[target.Driver]
			})
			desired := declaring(y.add("box", schema.ModeSuspended), filing(y.add("held", ""), schema.Active),
				schema.Sandbox{Key: "far", Address: schema.Address{Target: "podman", Name: "far"}})
			done := make(chan reconcile.Code)
			go func() { done <- codeOf(r.Converge(y.Context(), desired, reconcile.Options{MaxChanges: limit})) }()
			after(time.Second)
			if y.expect("held", schema.Suspended); limit == nil {
				y.expect("box", schema.Suspended)
			}
			if code := <-done; code != reconcile.CodeUnreachable {
				t.Errorf("got %q", code)
			}
			y.expect("box", schema.Suspended)
		})
	}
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
	if err == nil || err.Error() != "moved: the plan is stale: it was Running, and is now Frozen; plan again" || len(report.Changes) != 2 {
		t.Errorf("%v\n%+v", err, report.Changes)
	}
	y.expect("todo", schema.Suspended)
	y.expect("moved", schema.Paused)
}

// filing gives the entry the hold H1.
func filing(entry schema.Sandbox, state schema.HoldState) schema.Sandbox {
	entry.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: "H1", State: state, Reason: "filed"}}}
	return entry
}

func codeOf(_ *reconcile.Report, err error) reconcile.Code {
	if problem, ok := errors.AsType[*reconcile.Problem](err); ok {
		return problem.Code
	}
	return ""
}

func TestAReleaseThatIsOnlyInTheFilesIsNotYetAFact(t *testing.T) {
	y := newYard(t)
	box, named := y.add("box", schema.ModeRunning), reconcile.Scope{Names: []string{"box"}}
	_, err := y.Converge(t.Context(), declaring(filing(box, schema.Active)), reconcile.Options{})
	y.must(err)
	y.force("box", schema.Running)
	closed := declaring(filing(box, schema.Closed))
	if code := codeOf(y.Status(t.Context(), closed, reconcile.StatusRequest{Held: true, Check: true})); code != reconcile.CodeStopNotConfirmed {
		t.Errorf("the check gave %q", code)
	}

	// Nor may a new hold ride on an ID that the next apply will close.
	if code := codeOf(y.Hold(t.Context(), closed, reconcile.HoldRequest{Scope: named, ID: "H1", Reason: "filed"})); code != reconcile.CodeSpentHold {
		t.Errorf("holding under that ID gave %q", code)
	}
	_, err = y.Hold(t.Context(), closed, reconcile.HoldRequest{Scope: named, Reason: "filed"})
	y.must(err)
	_, err = y.Converge(t.Context(), closed, reconcile.Options{})
	y.must(err)
	y.expect("box", schema.Suspended)
}

func TestReleasingAllTakesNoSelector(t *testing.T) {
	y := newYard(t)
	none := reconcile.Scope{Labels: func(map[string]string) bool { return false }}
	if code := codeOf(y.Release(t.Context(), y.fleet(1), reconcile.ReleaseRequest{Scope: none, ID: "H1", All: true})); code != reconcile.CodeInvalid {
		t.Errorf("got %q", code)
	}
}

func TestACheckOfHoldsReachesTargetsThatTheFilesDoNotUse(t *testing.T) {
	y := newYard(t)
	y.add("box", "")
	y.hold("box")
	y.force("box", schema.Running)
	r := y.over(func(target schema.Target) drivers.Driver {
		return map[schema.Driver]drivers.Driver{schema.Docker: y.fake, schema.Podman: &drivertest.Fake{Endpoint: "other"}}[target.Driver]
	})
	elsewhere := schema.Desired{Targets: map[string]schema.Target{"podman": {Driver: schema.Podman}}}
	if code := codeOf(r.Status(t.Context(), elsewhere, reconcile.StatusRequest{Held: true, Check: true})); code != reconcile.CodeStopNotConfirmed {
		t.Errorf("got %q", code)
	}
}

type blindToImages struct{ *drivertest.Fake }

func (blindToImages) ResolveImage(context.Context, string) (string, error) {
	return "", errors.New("no answer")
}

func TestNothingStartsWhileItsGroupsAreUnknown(t *testing.T) {
	y := newYard(t)
	y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Suspended, Images: []string{"sha256:1"}})
	group := schema.Sandbox{Key: "bad", Address: schema.Address{Target: "docker"}, Match: &schema.Match{Image: "agent:bad"}}
	r := y.over(func(schema.Target) drivers.Driver { return blindToImages{y.fake} })
	req := reconcile.ResumeRequest{Scope: reconcile.Scope{Names: []string{"docker/box"}}}
	if code := codeOf(r.Resume(t.Context(), declaring(filing(group, schema.Active)), req)); code != reconcile.CodeUnreachable {
		t.Errorf("got %q", code)
	}
	y.expect("box", schema.Suspended)
}

func TestNoLimitOnTextKeepsAHoldFromStopping(t *testing.T) {
	for reason, want := range map[string]string{
		strings.Repeat("é", 300): strings.Repeat("é", 254) + "…",
		"first\nsecond \xff":     `first\nsecond \xff`,
	} {
		y := newYard(t)
		y.add("box", "")
		r := y.As(schema.Origin{Actor: strings.Repeat("a", 200)})
		request := reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"docker/box"}}, Reason: reason}
		for range 2 { // The second finds the first one's hold.
			done, err := r.Hold(t.Context(), schema.Desired{}, request)
			y.must(err)
			y.expect("box", schema.Suspended)
			holds := done.Sandboxes[0].Holds
			if len(holds) != 1 || holds[0].Reason != want || holds[0].Actor != strings.Repeat("a", 125)+"…" || len(done.Problems) != 1 {
				t.Errorf("got the holds %+v and the problems %v", holds, done.Problems)
			}
		}
	}
}

func TestADeleteSparesASandboxThatTookTheNameWhileItLooked(t *testing.T) {
	y := newYard(t)
	y.add("box", "")
	y.hold("box")
	y.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Observe" {
			y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Suspended})
		}
		return nil
	})
	if code := codeOf(y.Delete(t.Context(), schema.Desired{}, reconcile.DeleteRequest{Name: "docker/box"})); code != reconcile.CodeStale {
		t.Errorf("got %q", code)
	}
	y.expect("box", schema.Suspended)
}

func TestAResumeRemembersAHoldWhoseMarkerIsLostWhileItLooks(t *testing.T) {
	y := newYard(t)
	y.add("box", "")
	y.force("box", schema.Suspended)
	y.markElsewhere("box")
	y.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Observe" {
			y.fake.DropMarkers()
		}
		return nil
	})
	request := reconcile.ResumeRequest{Scope: reconcile.Scope{Names: []string{"docker/box"}}}
	if code := codeOf(y.Resume(t.Context(), schema.Desired{}, request)); code != reconcile.CodeHeld {
		t.Errorf("got %q", code)
	}
	y.expect("box", schema.Suspended)
}
