//go:build e2e

package kubernetes_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/kubeconfig"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// client returns the server's URL and a client with the kubeconfig that a variable of Env names.
func (f *fixture) client(variable string) (string, *http.Client) {
	f.Helper()
	config, _, err := kubeconfig.Load(schema.Target{}, rig.Lookup([]string{"KUBECONFIG=" + rig.Lookup(f.Env())(variable)}))
	f.must(err)
	client, err := rest.HTTPClientFor(config)
	f.must(err)
	return config.Host, client
}

func (f *fixture) collection() string {
	return "/apis/agents.x-k8s.io/v1beta1/namespaces/" + f.Namespace + "/sandboxes"
}

// fleet makes n suspended Sandboxes, faster than kubectl does.
func (f *fixture) fleet(n int) {
	f.Helper()
	server, client := f.client("RIG_ADMIN_KUBECONFIG")
	f.Cleanup(func() { f.Kubectl(f, "delete", "--raw", f.collection()) })
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			manifest := sandboxManifest(fmt.Sprint("box-", i), stubborn+"  operatingMode: Suspended")
			return finish(client.Post(server+f.collection(), "application/yaml", strings.NewReader(manifest)))
		})
	}
	f.must(group.Wait())
}

func finish(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	return err
}

// counted returns a driver with the kubeconfig that a variable of Env names, and a count of its requests.
func (f *fixture) counted(variable string, target schema.Target) (drivers.Driver, *atomic.Int32) {
	f.Helper()
	server, client := f.client(variable)
	upstream, err := url.Parse(server)
	f.must(err)
	var requests atomic.Int32
	counter := httptest.NewServer(&httputil.ReverseProxy{Transport: client.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		requests.Add(1)
		r.SetURL(upstream)
	}})
	f.Cleanup(counter.Close)
	return open(f.TB, target, "KUBECONFIG="+writeKubeconfig(f.TB, counter.URL)), &requests
}

func TestObserveMakesRequestsByThePageAndNotByTheSandbox(t *testing.T) {
	f := newFixture(t, kuberig.Boot(t))
	f.PauseController(t) // It would only slow the test.
	f.fleet(1500)

	d, requests := f.counted("KUBECONFIG", schema.Target{Namespace: f.Namespace})
	snapshot, err := d.Observe(f.ctx, nil)
	f.must(err)
	distinct := map[drivers.Ref]bool{}
	for _, sb := range snapshot.Sandboxes {
		distinct[sb.Ref] = true
	}
	// Discovery, three pages of Sandboxes, and one each of claims, pods and volumes.
	if len(distinct) != 1500 || requests.Load() != 7 {
		t.Errorf("%d requests found %d sandboxes", requests.Load(), len(distinct))
	}
}

func BenchmarkObserve1000(b *testing.B) {
	f := newFixture(b, kuberig.Boot(b))
	f.fleet(1000)
	rig.Eventually(b, func() error {
		for _, sb := range f.observe().Sandboxes {
			if sb.Phase != schema.Suspended {
				return fmt.Errorf("%s is %s", sb.Name, sb.Phase)
			}
		}
		return nil
	})
	b.Run("raw list", func(b *testing.B) {
		server, client := f.client("KUBECONFIG")
		for b.Loop() {
			rig.Must(b, finish(client.Get(server+f.collection())))
		}
	})
	b.Run("Observe", func(b *testing.B) {
		for b.Loop() {
			_, err := f.driver.Observe(f.ctx, nil)
			rig.Must(b, err)
		}
	})
}

func TestObserveCoversTheNamespacesOfItsNames(t *testing.T) {
	f := parallel(t)
	other := newFixture(t, kuberig.Boot(t))
	for _, each := range []*fixture{f, other} {
		each.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	}
	victim := drivers.Sandbox{Ref: f.ref("box")}
	text, err := drivers.EncodeMarker(record(victim, "INC-1", schema.Closed))
	f.must(err)
	other.Kubectl(t, "annotate", "sandbox/box", marker+"="+text)

	admin := open(t, schema.Target{}, "KUBECONFIG="+rig.Lookup(f.Env())("RIG_ADMIN_KUBECONFIG"))
	snapshot, err := admin.Observe(f.ctx, []string{other.Namespace + "/", "no/such", "../x"})
	if f.must(err); len(snapshot.Sandboxes) != 2 {
		t.Errorf("two namespaces have %+v", snapshot.Sandboxes)
	}
	if len(snapshot.Markers) != 1 || snapshot.Markers[0].Name != other.ref("box").Name {
		t.Errorf("a marker speaks for another namespace: %+v", snapshot.Markers)
	}

	_, err = f.driver.Observe(f.ctx, []string{other.Namespace + "/"})
	f.refuses(err, "rbac.yaml")
}

func TestInAPodTheServiceAccountIsUsed(t *testing.T) {
	f := parallel(t)
	config, _, err := kubeconfig.Load(schema.Target{}, rig.Lookup(f.Env()))
	f.must(err)
	authority, err := os.ReadFile(config.CAFile)
	f.must(err)
	const dir = "/run/secrets/kubernetes.io/serviceaccount" // scripts/isolate gives the test its own /run.
	f.must(os.MkdirAll(dir, 0o700))
	mount := func(name, content string) { f.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)) }
	mount("ca.crt", string(authority))
	mount("namespace", f.Namespace)
	host, port, _ := strings.Cut(strings.TrimPrefix(config.Host, "https://"), ":")
	env := []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}

	mount("token", "wrong")
	_, err = open(t, schema.Target{}, env...).Observe(f.ctx, nil)
	f.refuses(err, "rejected the credentials")

	mount("token", config.BearerToken)
	f.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	snapshot, err := open(t, schema.Target{Host: config.Host}, env...).Observe(f.ctx, nil)
	if len(snapshot.Sandboxes) != 1 {
		t.Errorf("Observe gives %+v, %v", snapshot, err)
	}
}
