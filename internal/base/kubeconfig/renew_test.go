package kubeconfig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sandhold/sandhold/schema"
)

func TestCredentialsFollowTheKubeconfigButOnlyForTheSameServer(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "config")
	kubeconfig := func(server, token string) []byte {
		return fmt.Appendf(nil, `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: u, user: {token: %s}}]}`, server, token)
	}
	must(os.WriteFile(path, append([]byte("---\n"), kubeconfig(server.URL, "first")...), 0o600))
	config, _, err := Load(schema.Target{}, func(name string) string { return map[string]string{"KUBECONFIG": path}[name] })
	must(err)
	client, err := rest.HTTPClientFor(config)
	must(err)

	for _, step := range []struct {
		text []byte
		want string
	}{
		{kubeconfig(server.URL, "first"), "first"},
		{kubeconfig(server.URL, "second"), "second"},
		{[]byte("half: ["), "second"},
		{kubeconfig("https://elsewhere.invalid", "theirs"), "second"},
		{kubeconfig(server.URL, "third"), "third"},
	} {
		must(os.WriteFile(path, append([]byte("---\n"), step.text...), 0o600))
		response, err := client.Get(server.URL)
		must(err)
		sent, err := io.ReadAll(response.Body)
		must(err)
		must(response.Body.Close())
		if string(sent) != "Bearer "+step.want {
			t.Errorf("sent %q, want %s", sent, step.want)
		}
	}
}
