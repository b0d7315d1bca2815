//go:build e2e

package moby_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
)

const image = containerrig.Image

// box is one rule's run, on an engine that it shares with the rules before it.
type box struct {
	*testing.T
	containerrig.Session
	engine *containerrig.Engine
	kind   string
}

func TestConformance(t *testing.T) {
	onEachEngine(t, func(t *testing.T, _ string, e *containerrig.Engine) { drivertest.Run(t, e) })
}

func onEachEngine(t *testing.T, test func(t *testing.T, kind string, e *containerrig.Engine)) {
	t.Parallel()
	for _, kind := range containerrig.Kinds() {
		if rig.Chosen(kind.Driver) {
			t.Run(kind.Name, func(t *testing.T) {
				t.Parallel()
				test(t, kind.Name, kind.Boot(t).(*containerrig.Engine))
			})
		}
	}
}

type rule struct {
	name  string
	check func(box)
}

func checkRules(t *testing.T, rules ...rule) {
	onEachEngine(t, func(t *testing.T, kind string, e *containerrig.Engine) {
		for _, rule := range rules {
			t.Run(rule.name, func(t *testing.T) { rule.check(box{t, e.Session(t), e, kind}) })
		}
	})
}

func (b box) must(err error) {
	b.Helper()
	rig.Must(b.T, err)
}

func (b box) client(args ...string) string {
	b.Helper()
	return b.engine.Client(b.T, args...)
}

func (b box) run(name string, args ...string) {
	b.Helper()
	b.engine.Run(b.T, name, args...)
}

func (b box) field(name, template string) string {
	b.Helper()
	return b.engine.Field(b.T, name, template)
}

// remote returns a driver that reaches the engine over TCP, and shows each request to before.
func (b box) remote(before func(*http.Request)) drivers.Driver {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", b.engine.Socket)
		}},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		proxy.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	return b.engine.OpenAt(b.T, "tcp://"+server.Listener.Addr().String())
}

// listed returns a container as Observe shows it.
func (b box) listed(name string) drivers.Sandbox {
	b.Helper()
	snapshot, err := b.Observe(b.Ctx, nil)
	b.must(err)
	for _, sb := range snapshot.Sandboxes {
		if sb.Name == name {
			return sb
		}
	}
	b.Fatalf("Observe does not list %s", name)
	return drivers.Sandbox{}
}
