package kubernetes_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/kubernetes"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// writeKubeconfig writes HOME/.kube/config, whose current context has the given server.
func writeKubeconfig(t testing.TB, server string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".kube", "config")
	rig.Must(t, os.Mkdir(filepath.Dir(path), 0o700))
	rig.Must(t, os.WriteFile(path, fmt.Appendf(nil, `
current-context: dev
contexts:
  - {name: another-dev, context: {cluster: dev, namespace: other}}
  - {name: dev, context: {cluster: dev}}
  - {name: prod, context: {cluster: prod, namespace: agents}}
clusters:
  - {name: dev, cluster: {server: %q}}
  - {name: prod, cluster: {server: "https://user:hunter2@PROD.invalid:443/k8s/"}}
`, server), 0o600))
	return path
}

func open(t testing.TB, target schema.Target, env ...string) drivers.Driver {
	t.Helper()
	d, err := kubernetes.Open(target, rig.Lookup(env))
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, d.Close()) })
	return d
}

func TestATargetChoosesItsClusterAndNamespace(t *testing.T) {
	const dev, prod = "https://dev.invalid:6443", "https://prod.invalid/k8s"
	path := writeKubeconfig(t, dev)
	for _, env := range []string{"KUBECONFIG=" + path, "KUBECONFIG=" + path + ".absent:" + path, "HOME=" + filepath.Dir(filepath.Dir(path))} {
		for target, want := range map[schema.Target]string{
			{}:                                   dev + " default/box",
			{Namespace: "mine"}:                  dev + " mine/box",
			{Context: "prod"}:                    prod + " agents/box",
			{Host: prod}:                         prod + " agents/box",
			{Host: dev}:                          dev + " default/box",
			{Host: dev, Context: "another-dev"}:  dev + " other/box",
			{Host: prod, Context: "another-dev"}: prod + " agents/box",
		} {
			d := open(t, target, env)
			if got := d.Info().Endpoint + " " + d.(drivers.Qualifier).Qualify("box"); got != want {
				t.Errorf("with %s, %+v gives %s, want %s", env, target, got, want)
			}
		}
	}
}

func TestATargetThatFitsNoContextIsAnError(t *testing.T) {
	env := []string{"KUBECONFIG=" + writeKubeconfig(t, "https://dev.invalid")}
	for _, c := range []struct {
		target schema.Target
		env    []string
		want   string
	}{
		{schema.Target{}, nil, "set KUBECONFIG"},
		{schema.Target{Context: "prd"}, env, `no context "prd"`},
		{schema.Target{Host: "https://else.invalid"}, env, "no kubeconfig context has the server https://else.invalid"},
		{schema.Target{Namespace: "a/b"}, env, "not a Kubernetes namespace"},
	} {
		if _, err := kubernetes.Open(c.target, rig.Lookup(c.env)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v gives %v, want %s", c.target, err, c.want)
		}
	}
}

func TestANameCannotChangeTheRequestsPath(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	defer server.Close()
	d := open(t, schema.Target{}, "KUBECONFIG="+writeKubeconfig(t, server.URL))
	for _, name := range []string{"", "a/", "a/..", "../a", "a/b/status", "a/b?watch=1", "a/claim:", "a/claim:claim:b"} {
		if _, err := d.Inspect(t.Context(), drivers.Ref{Name: name}); !errors.Is(err, drivers.ErrNoEffect) {
			t.Errorf("Inspect of %q gives %v", name, err)
		}
	}
}

func TestTheGuardCoversTheClusterUnlessConfined(t *testing.T) {
	env := "KUBECONFIG=" + writeKubeconfig(t, "https://dev.invalid")
	for namespace, confined := range map[string]bool{"": false, "agents": true} {
		files, err := open(t, schema.Target{}, env, "SANDHOLD_GUARD_NAMESPACE="+namespace).(drivers.Guarder).GuardFiles(drivers.GuardOptions{})
		rig.Must(t, err)
		if strings.Contains(files[0].Content, "matchLabels") != confined {
			t.Errorf("for the namespace %q the guard is:\n%s", namespace, files[0].Content)
		}
	}
}
