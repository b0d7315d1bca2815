package reconcile_test

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// namespaced is a view of one cluster with a default namespace of its own.
type namespaced struct {
	*drivertest.Fake
	namespace string
}

func (n namespaced) Qualify(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return n.namespace + "/" + name
}

func (n namespaced) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	all, err := n.Fake.Observe(ctx, names)
	all.Sandboxes = slices.DeleteFunc(all.Sandboxes, func(sb drivers.Sandbox) bool {
		return path.Dir(sb.Name) != n.namespace && !slices.Contains(names, path.Dir(sb.Name)+"/")
	})
	return all, err
}

// cluster has the running sandbox agents/box, and files with the target prod in that namespace.
func cluster(t *testing.T) (*yard, *reconcile.Reconciler, schema.Desired) {
	y := newYard(t)
	y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "agents/box"}, Phase: schema.Running, Labels: map[string]string{"app": "a"}})
	r := y.over(func(target schema.Target) drivers.Driver {
		return namespaced{y.fake, cmp.Or(target.Namespace, "default")}
	})
	return y, r, schema.Desired{Targets: map[string]schema.Target{"prod": {Driver: schema.Kubernetes, Namespace: "agents"}}}
}

func TestAnotherTargetOfTheSameClusterDoesNotGetAroundTheFiles(t *testing.T) {
	y, r, desired := cluster(t)
	desired.Sandboxes = []schema.Sandbox{filing(schema.Sandbox{Key: "box", Address: schema.Address{Target: "prod", Name: "box"}}, schema.Active)}
	_, err := r.Converge(t.Context(), desired, reconcile.Options{})
	y.must(err)
	req := reconcile.ReleaseRequest{Scope: reconcile.Scope{Names: []string{"kubernetes/agents/box"}}, ID: "H1"}
	if code := codeOf(r.Release(t.Context(), desired, req)); code != reconcile.CodeAgainstFiles {
		t.Errorf("got %q", code)
	}
}

func TestAnEntryBeatsAGroupOnAnotherTargetOfTheSameCluster(t *testing.T) {
	y, r, desired := cluster(t)
	desired.Sandboxes = []schema.Sandbox{
		{Key: "all", Address: schema.Address{Target: "prod"}, Match: &schema.Match{Labels: map[string]string{"app": "a"}}, Mode: schema.ModeSuspended},
		{Key: "box", Address: schema.Address{Target: "kubernetes", Name: "agents/box"}, Mode: schema.ModeRunning},
	}
	report, err := r.Converge(t.Context(), desired, reconcile.Options{})
	if y.must(err); len(report.Changes) > 0 || report.Unchanged != 1 {
		t.Errorf("%+v", report)
	}
}

func TestAHoldInAnotherNamespaceOutlastsTheRenamingOfItsTarget(t *testing.T) {
	y, r, desired := cluster(t)
	y.add("other/box", "")
	_, err := r.Hold(t.Context(), desired, reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"prod/other/box"}}, Reason: "test"})
	y.must(err)
	y.force("other/box", schema.Running)
	_, err = r.Converge(t.Context(), schema.Desired{Targets: map[string]schema.Target{"live": desired.Targets["prod"]}}, reconcile.Options{})
	y.must(err)
	y.expect("other/box", schema.Suspended)
}
