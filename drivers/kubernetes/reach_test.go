//go:build e2e

package kubernetes_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// neighbour makes a namespace beside the fixture's, with a suspended Sandbox "box".
func (f *fixture) neighbour(suffix string) string {
	f.Helper()
	namespace := f.Namespace + "-" + suffix
	f.Apply(f, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {team: %q}}\n", namespace, suffix)+
		sandboxManifest("box, namespace: "+namespace, stubborn+"  operatingMode: Suspended"))
	return namespace
}

// holdIn marks the Sandbox of a neighbour.
func (f *fixture) holdIn(namespace string, state schema.HoldState) {
	f.Helper()
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: namespace + "/box"}}
	f.must(f.admin().Mark(f.ctx, sb, []schema.Record{record(sb, "INC-1", state)}))
}

// ours returns the names of the sandboxes in the fixture's neighbours, without the common prefix.
func (f *fixture) ours(snapshot drivers.Snapshot) string {
	var names []string
	for _, sb := range snapshot.Sandboxes {
		if name, ok := strings.CutPrefix(sb.Name, f.Namespace+"-"); ok {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func TestEveryNamespaceTakesTheRequestsOfOne(t *testing.T) {
	f := newFixture(t, kuberig.Boot(t)) // Other tests' Sandboxes could add a page.
	var names []string
	for i := range 10 {
		names = append(names, f.neighbour(fmt.Sprint(i))+"/")
	}
	for _, asked := range [][]string{{drivers.Everywhere}, names, append(names, drivers.WhereverHeld)} {
		d, requests := f.counted("RIG_ADMIN_KUBECONFIG", schema.Target{})
		snapshot, err := d.Observe(f.ctx, asked)
		// Discovery, and one page each of Sandboxes, claims, pods and volumes.
		if f.must(err); strings.Count(f.ours(snapshot), "box") != 10 || requests.Load() != 5 {
			t.Errorf("for %s, %d requests found %s", asked, requests.Load(), f.ours(snapshot))
		}
	}
}

func TestHoldsAreFoundWhereverRBACAllows(t *testing.T) {
	f := parallel(t)
	held, closed, secret := f.neighbour("held"), f.neighbour("closed"), f.neighbour("secret")
	f.holdIn(held, schema.Active)
	f.holdIn(closed, schema.Closed)
	f.holdIn(secret, schema.Released)
	search := []string{f.Namespace + "/", drivers.WhereverHeld}
	expect := func(d drivers.Driver, found string, searched ...string) {
		t.Helper()
		rig.Eventually(t, func() error { // RBAC follows its objects after a moment.
			snapshot, err := d.Observe(f.ctx, search)
			if err != nil || f.ours(snapshot) != found || !slices.Equal(snapshot.Searched, searched) {
				return errors.Join(err, fmt.Errorf("it found %q, and searched %q", f.ours(snapshot), snapshot.Searched))
			}
			return nil
		})
	}
	reader := open(t, schema.Target{}, "KUBECONFIG="+f.ClusterUser(t, kuberig.Read))
	expect(reader, "held/box secret/box", "*")
	expect(f.driver, "", f.Namespace)

	// The user may not list the cluster's Sandboxes, but may learn its namespaces and read one more.
	user := []string{"--serviceaccount", f.Namespace + ":sandhold"}
	_, err := f.driver.Observe(f.ctx, []string{drivers.Everywhere})
	if denied, ok := errors.AsType[*drivers.DeniedError](err); !ok || denied.Namespaces["*"] == nil {
		t.Errorf("without the right to list namespaces, Observe gives %v", err)
	}
	f.Kubectl(t, "create", "clusterrole", held, "--verb", "list", "--resource", "namespaces")
	f.Kubectl(t, append([]string{"create", "clusterrolebinding", held, "--clusterrole", held}, user...)...)
	f.Kubectl(t, append([]string{"create", "rolebinding", "guest", "--namespace", held, "--clusterrole", "sandhold"}, user...)...)
	expect(f.driver, "held/box", f.Namespace, held)

	snapshot, err := f.driver.Observe(f.ctx, []string{drivers.Everywhere})
	if denied, ok := errors.AsType[*drivers.DeniedError](err); !ok || denied.Namespaces[secret] == nil || f.ours(snapshot) != "held/box" {
		t.Errorf("everywhere, Observe gives %q, %v", f.ours(snapshot), err)
	}
}

func TestAForbiddenNamespaceBlindsNoOther(t *testing.T) {
	f := parallel(t)
	f.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	secret := f.neighbour("secret")
	d := open(t, schema.Target{Namespace: "default"}, f.Env()...)

	snapshot, err := d.Observe(f.ctx, []string{f.Namespace + "/box", secret + "/box"})
	denied, ok := errors.AsType[*drivers.DeniedError](err)
	if !ok || !slices.Equal(slices.Collect(maps.Keys(denied.Namespaces)), []string{secret}) || len(snapshot.Sandboxes) != 1 {
		t.Errorf("Observe gives %+v, %v", snapshot, err)
	}
	if _, err := d.Observe(f.ctx, []string{f.Namespace + "/box"}); err != nil {
		t.Errorf("a default namespace that nothing uses gives %v", err)
	}
	expect := f.watch(d, f.Namespace+"/", secret+"/")
	f.Kubectl(t, "label", "sandbox", "box", "touched=1")
	expect(f.ref("box").Name)
}

// watch starts a watch, and returns a function that waits until it has announced a name.
func (f *fixture) watch(d drivers.Driver, names ...string) (expect func(name string)) {
	ctx, cancel := context.WithCancel(f.ctx)
	f.Cleanup(cancel)
	events, done := make(chan drivers.Ref, 1<<16), make(chan error, 1)
	go func() { done <- d.(drivers.Watcher).Watch(ctx, names, func(ref drivers.Ref) { events <- ref }) }()
	expect = func(name string) {
		f.Helper()
		for {
			select {
			case got := <-events:
				if got.Name == name {
					return
				}
			case err := <-done:
				f.Fatalf("Watch ended with %v before announcing %q", err, name)
			}
		}
	}
	expect("")
	return expect
}

func TestWatchFollowsNewNamespacesAndNewHolds(t *testing.T) {
	f := parallel(t)
	env := "KUBECONFIG=" + f.ClusterUser(t, kuberig.Read)
	everywhere := f.watch(open(t, schema.Target{Namespace: "*"}, env))
	whereverHeld := f.watch(open(t, schema.Target{}, env), drivers.WhereverHeld)
	namespace := f.neighbour("new")
	everywhere(namespace + "/box")
	f.Kubectl(t, "label", "namespace", namespace, "tier=dev")
	everywhere("")
	f.holdIn(namespace, schema.Active)
	whereverHeld(namespace + "/box")
}

func TestASandboxHasTheLabelsImagesAndTimesOfItsObjects(t *testing.T) {
	f := parallel(t)
	member := f.member()

	time.Sleep(time.Until(member.Created.Add(time.Second))) // Creation times are in whole seconds.
	f.claim("")
	f.Kubectl(t, "label", "sandboxclaim/research", "tier=dev")
	f.patch("sandboxclaim/research", `{"spec": {"additionalPodMetadata": {"labels": {"sandbox.users.io/user": "ana"}}}}`)
	f.Kubectl(t, "wait", "pod", "--selector", "agents.x-k8s.io/claim-uid", "--for", `jsonpath={.metadata.labels.sandbox\.users\.io/user}=ana`, "--timeout", "3m")
	sb := f.inspect(f.ref("claim:research"))
	imageID := f.field("pod/"+strings.TrimPrefix(member.Name, f.Namespace+"/"), ".status.containerStatuses[0].imageID")
	if !slices.Contains(sb.MoreImages, imageID) || !sb.Created.After(member.Created) || !sb.StoppedAt.IsZero() {
		t.Errorf("running, with the image %s, it is %+v", imageID, sb)
	}

	before := time.Now().Truncate(time.Second)
	sb = f.suspend(sb)
	if sb.ClaimLabels["tier"] != "dev" || sb.PodLabels["sandbox.users.io/user"] != "ana" || sb.StoppedAt.Before(before) {
		t.Errorf("suspended after %s, it is %+v", before, sb)
	}

	namespace := f.neighbour("ml")
	labels, err := f.admin().(drivers.NamespaceLabeler).NamespaceLabels(f.ctx, []string{namespace})
	if f.must(err); labels[namespace]["team"] != "ml" {
		t.Errorf("the namespace has the labels %v", labels[namespace])
	}
	_, err = f.driver.(drivers.NamespaceLabeler).NamespaceLabels(f.ctx, []string{namespace})
	f.refuses(err, "rbac.yaml")
}

func TestAFailedSearchForHoldsBlindsNoNamespaceThatWasAskedFor(t *testing.T) {
	f := parallel(t)
	f.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	f.holdIn(f.Namespace, schema.Active)
	server, client := f.client("KUBECONFIG")
	upstream, err := url.Parse(server)
	f.must(err)
	proxy := &httputil.ReverseProxy{Transport: client.Transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }}
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/sandboxes") && !strings.Contains(r.URL.Path, "/namespaces/") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer failing.Close()
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	d := open(t, schema.Target{Namespace: f.Namespace}, "KUBECONFIG="+writeKubeconfig(t, failing.URL))
	snapshot, err := d.Observe(ctx, []string{f.Namespace + "/", drivers.WhereverHeld})
	if f.must(err); len(snapshot.Markers) != 1 || !slices.Equal(snapshot.Searched, []string{f.Namespace}) {
		t.Errorf("it found %v, and searched %q", snapshot.Markers, snapshot.Searched)
	}
}
