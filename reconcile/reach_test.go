package reconcile_test

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// wideOpen is a view of a cluster for a user who may list all of it.
type wideOpen struct{ namespaced }

func (w wideOpen) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	all, err := w.Fake.Observe(ctx, names)
	all.Searched = []string{schema.AllNamespaces}
	if slices.Contains(names, drivers.WhereverHeld) {
		for _, r := range all.Markers {
			names = append(names, path.Dir(r.Name)+"/")
		}
	}
	unlisted := func(name string) bool {
		return !slices.Contains(names, drivers.Everywhere) && path.Dir(name) != w.namespace && !slices.Contains(names, path.Dir(name)+"/")
	}
	all.Sandboxes = slices.DeleteFunc(all.Sandboxes, func(sb drivers.Sandbox) bool { return unlisted(sb.Name) })
	all.Markers = slices.DeleteFunc(all.Markers, func(r schema.Record) bool { return unlisted(r.Name) })
	return all, err
}

// twoTargets has a target for the namespace a and one for the second, and a running "box" in a, b and c.
func twoTargets(t *testing.T, second string) (*yard, *reconcile.Reconciler, schema.Desired) {
	y := newYard(t)
	for _, name := range []string{"a/box", "b/box", "c/box"} {
		y.member(name, day, 0)
	}
	r := y.over(func(target schema.Target) drivers.Driver { return wideOpen{namespaced{y.fake, target.Namespace}} })
	return y, r, schema.Desired{Targets: map[string]schema.Target{
		"one": {Driver: schema.Kubernetes, Namespace: "a"}, "two": {Driver: schema.Kubernetes, Namespace: second},
	}}
}

func (y *yard) markElsewhere(name string) {
	sb := y.fake.Get(name)
	y.must(y.fake.Mark(y.Context(), sb, []schema.Record{{Name: name, NativeID: sb.NativeID, Hold: schema.Hold{ID: "H1", Reason: "test"}}}))
}

func TestAHoldThatNoFileNamesIsEnforcedOnceAndItsNeighboursAreLeftAlone(t *testing.T) {
	y, r, desired := twoTargets(t, "b")
	y.member("c/neighbour", day, 0)
	y.markElsewhere("c/box")
	plan, err := r.Plan(t.Context(), desired, reconcile.Options{})
	if y.must(err); rowsOf(&plan.Report) != "suspend c/box" {
		t.Errorf("the plan has: %s", rowsOf(&plan.Report))
	}
}

func TestAGroupOfEveryNamespaceSharesThemWithAnotherTarget(t *testing.T) {
	y, r, desired := twoTargets(t, schema.AllNamespaces)
	y.member("a/pet", day, 0)
	group := dev(schema.Sandbox{Mode: schema.ModeSuspended}).Sandboxes[0]
	group.Address.Target = "two"
	desired.Sandboxes = []schema.Sandbox{group, {Key: "pet", Address: schema.Address{Target: "one", Name: "pet"}, Mode: schema.ModeRunning}}
	const all = "suspend a/box, suspend b/box, suspend c/box"
	for _, c := range []struct {
		opts reconcile.Options
		want string
	}{
		{reconcile.Options{}, all},
		{reconcile.Options{Namespace: schema.AllNamespaces}, all},
		{reconcile.Options{Targets: []string{"two"}}, all},
		{reconcile.Options{Namespace: "a"}, "suspend a/box"},
		{reconcile.Options{Namespace: "c"}, "suspend c/box"},
	} {
		plan, err := r.Plan(t.Context(), desired, c.opts)
		if y.must(err); rowsOf(&plan.Report) != c.want {
			t.Errorf("with %+v the plan has: %s", c.opts, rowsOf(&plan.Report))
		}
	}
}

func TestAHoldThatIsFoundInAnotherTargetsNamespaceKeepsItsFile(t *testing.T) {
	y, r, desired := twoTargets(t, "b")
	y.markElsewhere("b/box")
	desired.Sandboxes = []schema.Sandbox{filing(schema.Sandbox{Key: "box", Address: schema.Address{Target: "two", Name: "box"}}, schema.Active)}
	req := reconcile.ReleaseRequest{Scope: reconcile.Scope{Targets: []string{"one"}}, ID: "H1", All: true}
	if code := codeOf(r.Release(t.Context(), desired, req)); code != reconcile.CodeAgainstFiles {
		t.Errorf("got %q", code)
	}
	req.ID = "H2"
	if _, err := r.Release(t.Context(), desired, req); err == nil || !strings.Contains(err.Error(), "in every namespace of target one") {
		t.Errorf("a hold that is nowhere gives %v", err)
	}
}

func TestANameWithoutANamespaceIsNotHeldOnATargetOfEveryNamespace(t *testing.T) {
	y, r, desired := twoTargets(t, schema.AllNamespaces)
	req := reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"two/box", "two/*/box", "two/b/box"}}, Reason: "test"}
	report, err := r.Hold(t.Context(), desired, req)
	if code := codeOf(report, err); code != reconcile.CodeInvalid || rowsOf(report) != "hold b/box, suspend b/box" {
		t.Errorf("got %q, and: %s", code, rowsOf(report))
	}
	y.expect("c/box", schema.Running)
}

func TestAPlanSaysWhereItLookedForHolds(t *testing.T) {
	y, r, desired := twoTargets(t, "b")
	desired.Sandboxes = []schema.Sandbox{{Key: "box", Address: schema.Address{Target: "one", Name: "a/box"}}}
	plan, err := r.Plan(t.Context(), desired, reconcile.Options{Namespace: "a"})
	if y.must(err); len(plan.Searched) != 1 || !slices.Equal(plan.Searched[0].Namespaces, []string{"a"}) {
		t.Errorf("it searched %v", plan.Searched)
	}
}

func TestOnlyACommandGoesByTheLabelsOfALivePod(t *testing.T) {
	y, r, desired := twoTargets(t, "b")
	match := &schema.Match{PodLabels: map[string]string{"debug": "on"}}
	y.fake.Change("a/box", func(sb *drivers.Sandbox) { sb.LivePodLabels = match.PodLabels })
	desired.Sandboxes = []schema.Sandbox{{Key: "group", Address: schema.Address{Target: "one"}, Match: match, Mode: schema.ModeSuspended}}
	_, err := r.Converge(t.Context(), desired, reconcile.Options{})
	y.must(err)
	y.expect("a/box", schema.Running)
	_, err = r.Hold(t.Context(), desired, reconcile.HoldRequest{Scope: reconcile.Scope{Targets: []string{"one"}, Match: match}, Reason: "test"})
	y.must(err)
	y.expect("a/box", schema.Suspended)
}
