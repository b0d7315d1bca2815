//go:build e2e

package containerrig

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/versions"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

var versionInPath = regexp.MustCompile(`^/v([0-9.]+)(/.*)$`)

// VersionProxy makes an engine pass for any release of Docker. It checks each request's API
// version as dockerd does, and hands the request on without a version.
type VersionProxy struct {
	// Host is where the proxy listens.
	Host string

	accepted atomic.Pointer[versionRange]
	server   *httptest.Server
}

type versionRange struct{ oldest, newest string }

// VersionProxy starts a proxy that accepts the API versions from oldest to newest.
func (e *Engine) VersionProxy(t testing.TB, oldest, newest string) *VersionProxy {
	t.Helper()
	socket := filepath.Join(rig.Dir(t), "proxy.sock")
	listener, err := net.Listen("unix", socket)
	rig.Must(t, err)
	engine := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine"
			r.Out.URL.Path = versionInPath.ReplaceAllString(r.In.URL.Path, "$2")
		},
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", e.Socket)
		}},
		ModifyResponse: func(r *http.Response) error { r.Header.Del("Api-Version"); return nil },
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	p := &VersionProxy{Host: "unix://" + socket}
	p.accepted.Store(&versionRange{oldest, newest})
	p.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: p.checkVersion(engine)}}
	p.server.Start()
	t.Cleanup(func() { p.server.CloseClientConnections(); p.server.Close() })
	return p
}

// Become changes the accepted versions and drops every connection, as an upgrade or a rollback does.
func (p *VersionProxy) Become(oldest, newest string) {
	p.accepted.Store(&versionRange{oldest, newest})
	p.server.CloseClientConnections()
}

func (p *VersionProxy) checkVersion(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		accepted := p.accepted.Load()
		w.Header().Set("Api-Version", accepted.newest)
		refuse := func(version, why string) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"message": "client version %s is %s"}`, version, why)
		}
		switch parts := versionInPath.FindStringSubmatch(r.URL.Path); {
		case parts != nil && versions.LessThan(parts[1], accepted.oldest):
			refuse(parts[1], "too old")
		case parts != nil && versions.GreaterThan(parts[1], accepted.newest):
			refuse(parts[1], "too new")
		default:
			next.ServeHTTP(w, r)
		}
	}
}
