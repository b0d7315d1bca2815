package kubeconfig_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sandhold/sandhold/internal/base/kubeconfig"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// issuer is an OpenID Connect provider that takes each refresh token once.
type issuer struct {
	*httptest.Server
	key    *ecdsa.PrivateKey
	caFile string
	// users has the user of each refresh token that is not spent yet.
	users sync.Map
	// busy makes the token endpoint hang while it is locked.
	busy sync.Mutex
}

var base64URL = base64.RawURLEncoding.EncodeToString

func newIssuer(t *testing.T) *issuer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	point, err := key.PublicKey.Bytes()
	rig.Must(t, err)
	mux := http.NewServeMux()
	i := &issuer{Server: httptest.NewTLSServer(mux), key: key, caFile: filepath.Join(t.TempDir(), "ca.pem")}
	t.Cleanup(i.Close)
	rig.Must(t, os.WriteFile(i.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw}), 0o600))

	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": "%[1]s", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys"}`, i.URL)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "EC", "crv": "P-256", "x": %q, "y": %q}]}`, base64URL(point[1:33]), base64URL(point[33:]))
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		i.busy.Lock()
		defer i.busy.Unlock()
		user, known := i.users.LoadAndDelete(r.FormValue("refresh_token"))
		if !known {
			http.Error(w, "invalid_grant", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q, "refresh_token": %q}`, i.idToken(user.(string), time.Hour), i.refreshToken(user.(string)))
	})
	return i
}

func (i *issuer) idToken(user string, life time.Duration) string {
	claims := fmt.Appendf(nil, `{"iss": %q, "aud": "sandhold", "sub": %q, "exp": %d}`, i.URL, user, time.Now().Add(life).Unix())
	signed := base64URL([]byte(`{"alg": "ES256"}`)) + "." + base64URL(claims)
	digest := sha256.Sum256([]byte(signed))
	r, s, _ := ecdsa.Sign(rand.Reader, i.key, digest[:])
	return signed + "." + base64URL(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

func (i *issuer) refreshToken(user string) string {
	token := rand.Text()
	i.users.Store(token, user)
	return token
}

// login writes a kubeconfig whose ID token has expired.
func (i *issuer) login(t *testing.T, path, server, refreshToken string) {
	rig.Must(t, os.WriteFile(path, fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {
  client-id: sandhold, idp-issuer-url: %q, idp-certificate-authority: %q, id-token: %q, refresh-token: %q}}}}]
`, server, i.URL, i.caFile, i.idToken("expired", -time.Hour), refreshToken), 0o600))
}

func environment(path string) func(string) string { return rig.Lookup([]string{"KUBECONFIG=" + path}) }

// connect returns a function that asks the cluster, which here is an echo, for the claims of the token that it got.
func connect(t *testing.T, path string) func(context.Context) (string, error) {
	config, _, err := kubeconfig.Load(schema.Target{}, environment(path))
	rig.Must(t, err)
	client, err := rest.HTTPClientFor(config)
	rig.Must(t, err)
	return func(ctx context.Context) (string, error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, config.Host, nil)
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		claims, err := io.ReadAll(base64.NewDecoder(base64.RawURLEncoding, response.Body))
		return string(claims), err
	}
}

func TestOIDC(t *testing.T) {
	i := newIssuer(t)
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Split(r.Header.Get("Authorization")+".", ".")[1])
	}))
	defer cluster.Close()
	login := func(t *testing.T, refreshToken string) string {
		path := filepath.Join(t.TempDir(), "config")
		i.login(t, path, cluster.URL, refreshToken)
		return path
	}
	wantUser := func(t *testing.T, ask func(context.Context) (string, error), user string) {
		t.Helper()
		if claims, err := ask(t.Context()); !strings.Contains(claims, `"`+user+`"`) {
			t.Fatalf("the cluster got the claims %q and the error is %v; want the user %s", claims, err, user)
		}
	}

	t.Run("an expired token is renewed, and the next refresh token is saved", func(t *testing.T) {
		first := i.refreshToken("ana")
		path := login(t, first)
		wantUser(t, connect(t, path), "ana")
		if text, _ := os.ReadFile(path); strings.Contains(string(text), first) {
			t.Error("the kubeconfig still has the spent refresh token")
		}
		wantUser(t, connect(t, path), "ana")
	})

	t.Run("two users of one cluster stay apart", func(t *testing.T) {
		wantUser(t, connect(t, login(t, i.refreshToken("ben"))), "ben")
		wantUser(t, connect(t, login(t, i.refreshToken("cy"))), "cy")
	})

	t.Run("a running client takes up a new login", func(t *testing.T) {
		path := login(t, "revoked")
		ask := connect(t, path)
		if _, err := ask(t.Context()); !strings.Contains(fmt.Sprint(err), "log in again") {
			t.Errorf("a revoked login gives %v", err)
		}
		i.login(t, path, cluster.URL, i.refreshToken("dee"))
		wantUser(t, ask, "dee")
	})

	t.Run("a kubeconfig that cannot be written still works", func(t *testing.T) {
		path := login(t, i.refreshToken("eve"))
		rig.Must(t, os.WriteFile(path+".lock", nil, 0o600)) // Unlike a file's mode, this binds root too.
		ask := connect(t, path)
		wantUser(t, ask, "eve")
		wantUser(t, ask, "eve")
	})

	t.Run("an issuer that hangs does not outlast the request", func(t *testing.T) {
		ask := connect(t, login(t, i.refreshToken("fay")))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		i.busy.Lock()
		_, err := ask(ctx)
		i.busy.Unlock()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		wantUser(t, ask, "fay")
	})

	t.Run("another provider is refused by name", func(t *testing.T) {
		path := login(t, "unused")
		text, _ := os.ReadFile(path)
		rig.Must(t, os.WriteFile(path, []byte(strings.Replace(string(text), "name: oidc", "name: gcp", 1)), 0o600))
		if _, _, err := kubeconfig.Load(schema.Target{}, environment(path)); !strings.Contains(fmt.Sprint(err), `"gcp" is not supported`) {
			t.Errorf("got %v", err)
		}
	})
}
