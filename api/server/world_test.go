package server

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// cluster gives a fake engine namespaces.
type cluster struct {
	*drivertest.Fake
	home string
}

func (c cluster) Qualify(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return c.home + "/" + name
}

func (c cluster) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	all, err := c.Fake.Observe(ctx, names)
	if slices.Contains(names, drivers.Everywhere) || slices.Contains(names, drivers.WhereverHeld) {
		all.Searched = []string{schema.AllNamespaces}
		return all, err
	}
	all.Searched = []string{c.home}
	for _, name := range names {
		all.Searched = append(all.Searched, path.Dir(name))
	}
	unsearched := func(name string) bool { return !slices.Contains(all.Searched, path.Dir(name)) }
	all.Sandboxes = slices.DeleteFunc(all.Sandboxes, func(sb drivers.Sandbox) bool { return unsearched(sb.Name) })
	all.Markers = slices.DeleteFunc(all.Markers, func(r schema.Record) bool { return unsearched(r.Name) })
	return all, err
}

// tenant is a set of sandboxes in one place, whose names, keys, labels and holds all begin
// with its name.
type tenant struct{ name, target, namespace string }

func (t tenant) nameOf(sandbox string) string { return path.Join(t.namespace, t.name+"-"+sandbox) }

func (t tenant) address(sandbox string) string { return t.target + "/" + t.nameOf(sandbox) }

// world is a server with a clock that stands still, before an engine named lab, and a cluster
// that the targets prod and next share.
type world struct {
	*fixture
	cluster *drivertest.Fake
	now     time.Time
	// confined is the secret of a token with every scope, and the limits that the world was made with.
	confined string
	down     atomic.Bool

	mu sync.Mutex
	// written has each call that changed a sandbox.
	written []drivertest.Call
}

func newWorld(t *testing.T, now time.Time, limits tokens.Limits, tenants ...tenant) *world {
	w := &world{fixture: anotherFixture(t, 0), cluster: &drivertest.Fake{Endpoint: "cluster"}, now: now}
	clock := func() time.Time { return now }
	for _, fake := range []*drivertest.Fake{w.fake, w.cluster} {
		fake.Now, fake.Intercept = clock, w.intercept
	}
	w.desired.Targets = map[string]schema.Target{
		"lab": {Driver: schema.Docker}, "prod": {Driver: schema.Kubernetes, Namespace: "ours"}, "next": {Driver: schema.Kubernetes, Namespace: "secret-home"},
	}
	w.config.Reconciler = reconcile.New(reconcile.Config{Store: w.store, Now: clock, Open: func(target schema.Target) (drivers.Driver, error) {
		if target.Driver == schema.Kubernetes {
			return cluster{w.cluster, target.Namespace}, nil
		}
		return w.fake, nil
	}})
	// A watcher would change the sandboxes at moments of its own choosing.
	w.config.Sandboxes = func() ([]reconcile.Status, <-chan struct{}) {
		all, _ := w.config.Reconciler.Status(t.Context(), w.desired, reconcile.StatusRequest{})
		return all.Sandboxes, nil
	}
	for _, tenant := range tenants {
		w.settle(tenant)
	}
	var err error
	w.confined, err = w.tokens.Create(tokens.Token{Name: "guest", Scopes: tokens.Scopes(), Limits: limits})
	rig.Must(t, err)
	w.written = nil
	return w
}

func (w *world) intercept(_ context.Context, call drivertest.Call, next func() error) error {
	if w.down.Load() {
		return drivers.NoEffect(errors.New("connection refused"))
	}
	if !slices.Contains([]string{"Observe", "Inspect", "Markers", "Notes", "Watch"}, call.Method) {
		w.mu.Lock()
		w.written = append(w.written, call)
		w.mu.Unlock()
	}
	return next()
}

// settle gives a tenant sandboxes of every sort, each with some past.
func (w *world) settle(t tenant) {
	fake := w.fake
	if t.namespace != "" {
		fake = w.cluster
	}
	for _, sandbox := range []string{"idle", "drifted", "member", "held", "gone", "stray"} {
		fake.Add(drivers.Sandbox{
			Ref: drivers.Ref{Name: t.nameOf(sandbox)}, Phase: schema.Running, Created: w.now, StartedAt: w.now, Images: []string{"agent:1"},
			Labels: map[string]string{"team": t.name, "role": sandbox}, ClaimLabels: map[string]string{"team": "own", "claimant": t.name},
		})
	}
	entry := func(sandbox string, declared schema.Sandbox) {
		declared.Key, declared.Address.Target, declared.Labels = t.name+"-"+sandbox, t.target, map[string]string{"team": t.name}
		if declared.Match == nil {
			declared.Address.Name = t.nameOf(sandbox)
		}
		w.desired.Sandboxes = append(w.desired.Sandboxes, declared)
	}
	entry("idle", schema.Sandbox{IdleAfter: time.Hour, MaxAge: 48 * time.Hour})
	entry("drifted", schema.Sandbox{Mode: schema.ModeSuspended})
	entry("group", schema.Sandbox{Match: &schema.Match{Namespace: t.namespace, Labels: map[string]string{"team": t.name, "role": "member"}}})
	entry("empty", schema.Sandbox{Match: &schema.Match{Namespace: t.namespace, Labels: map[string]string{"role": "none"}}})
	if t.namespace != "" {
		entry("wide", schema.Sandbox{Match: &schema.Match{Namespace: schema.AllNamespaces, Labels: map[string]string{"team": t.name, "role": "member"}}})
	}
	w.desired.Warnings = append(w.desired.Warnings, schema.FileError{At: schema.Position{File: t.name + ".yaml"}, Message: t.name + "-idle looks odd"})

	r, ctx := w.config.Reconciler, w.Context()
	_, planned := r.Plan(ctx, w.desired, reconcile.Options{})
	_, held := r.Hold(ctx, w.desired, reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{t.address("held")}}, ID: t.name + "-hold", Reason: t.name})
	_, deleted := r.Delete(ctx, w.desired, reconcile.DeleteRequest{Name: t.address("gone")})
	rig.Must(w, errors.Join(planned, held, deleted))
}
