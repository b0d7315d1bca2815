package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/front/monitor"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// fixture is a server on loopback before a fake engine. Adjust it, then start it.
type fixture struct {
	*testing.T
	dir     string
	store   *state.Store
	fake    *drivertest.Fake
	desired schema.Desired
	config  Config
	monitor *monitor.Monitor
	tokens  tokens.File
	// secret has every scope, and client uses it.
	secret string
	client pb.SandboxServiceClient

	address string
	stop    func()
}

func nameOf(i int) string { return fmt.Sprintf("s%04d", i) }

// newFixture declares that many running sandboxes, with no mode.
func newFixture(t *testing.T, sandboxes int) *fixture {
	t.Parallel()
	return anotherFixture(t, sandboxes)
}

// anotherFixture is for a test that is parallel already.
func anotherFixture(t *testing.T, sandboxes int) *fixture {
	f := &fixture{T: t, dir: rig.Dir(t), fake: &drivertest.Fake{}}
	for i := range sandboxes {
		f.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: nameOf(i)}, Phase: schema.Running})
		f.desired.Sandboxes = append(f.desired.Sandboxes, schema.Sandbox{Key: nameOf(i), Address: schema.Address{Target: "docker", Name: nameOf(i)}})
	}
	store, err := state.Open(t.Context(), filepath.Join(f.dir, "state.db"))
	rig.Must(t, err)
	f.store = store
	logFile, err := os.Create(filepath.Join(f.dir, "log"))
	rig.Must(t, err)
	t.Cleanup(func() { _, _ = store.Close(), logFile.Close() })
	log := slog.New(slog.NewTextHandler(logFile, nil))

	f.monitor, f.tokens = monitor.New(log), tokens.File(filepath.Join(f.dir, "tokens.json"))
	f.secret = f.token("admin", tokens.Scopes()...)
	f.config = Config{
		Address: "127.0.0.1:0", Tokens: string(f.tokens), Log: log, Sandboxes: f.monitor.Sandboxes,
		Files: func(context.Context) schema.Desired { return f.desired },
		Reconciler: reconcile.New(reconcile.Config{
			Store: store, Origin: schema.Origin{Actor: "watcher"}, Open: func(schema.Target) (drivers.Driver, error) { return f.fake, nil },
		}),
	}
	return f
}

func (f *fixture) token(name string, scopes ...tokens.Scope) string {
	f.Helper()
	secret, err := f.tokens.Create(tokens.Token{Name: name, Scopes: scopes})
	rig.Must(f, err)
	return secret
}

// background runs work until the result is called, or the test ends.
func (f *fixture) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.Cleanup(stop)
	return stop
}

func (f *fixture) start(adjust ...func(*Server)) *fixture {
	f.Helper()
	s, err := Listen(f.config)
	rig.Must(f, err)
	for _, change := range adjust {
		change(s)
	}
	f.stop = f.background(func(ctx context.Context) {
		if err := s.Serve(ctx); err != nil {
			f.Error(err)
		}
	})
	if f.address = s.Addr().String(); s.Addr().Network() == "unix" {
		f.address = "unix://" + f.address
	}
	f.client = f.as(api.Options{Token: f.secret})
	return f
}

func (f *fixture) watch() {
	f.background(func(ctx context.Context) {
		f.config.Reconciler.Watch(ctx, reconcile.WatchConfig{Load: f.config.Files, Surveyed: f.monitor.Surveyed, Acted: f.monitor.Acted})
	})
}

func (f *fixture) as(opts api.Options) pb.SandboxServiceClient {
	f.Helper()
	client, err := api.NewClient(f.address, opts)
	rig.Must(f, err)
	return client
}

// authorized speaks HTTP/2 in clear text, as gRPC does, with this Authorization header.
type authorized struct {
	*http.Transport
	header string
}

func (f *fixture) http2(authorization string) authorized {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	f.Cleanup(transport.CloseIdleConnections)
	return authorized{transport, authorization}
}

func (a authorized) Do(req *http.Request) (*http.Response, error) {
	if a.header != "" {
		req.Header.Set("Authorization", a.header)
	}
	return a.RoundTrip(req)
}

func (f *fixture) grpc() pb.SandboxServiceClient {
	return pb.NewSandboxServiceClient(f.http2("Bearer "+f.secret), "http://"+f.address, connect.WithGRPC())
}

func holding(id string, names ...string) *pb.HoldRequest {
	return &pb.HoldRequest{Names: names, HoldId: id, Reason: "testing"}
}

func (f *fixture) hold(id string, names ...string) *pb.Report {
	f.Helper()
	report, err := f.client.Hold(f.Context(), holding(id, names...))
	rig.Must(f, err)
	return report
}

func (f *fixture) release(id string, names ...string) {
	f.Helper()
	_, err := f.client.Release(f.Context(), &pb.ReleaseRequest{Names: names, HoldId: id})
	rig.Must(f, err)
}

func (f *fixture) get(name string) *pb.Sandbox {
	f.Helper()
	got, err := f.client.GetSandbox(f.Context(), &pb.GetSandboxRequest{Name: name})
	rig.Must(f, err)
	return got.Sandbox
}

func (f *fixture) history() []*pb.Event {
	f.Helper()
	got, err := f.client.History(f.Context(), &pb.HistoryRequest{})
	rig.Must(f, err)
	return got.Events
}

func (f *fixture) logged() string {
	f.Helper()
	log, err := os.ReadFile(filepath.Join(f.dir, "log"))
	rig.Must(f, err)
	return string(log)
}

func (f *fixture) awaitLog(words string) {
	f.Helper()
	rig.Eventually(f, func() error {
		if !strings.Contains(f.logged(), words) {
			return fmt.Errorf("the log lacks %q", words)
		}
		return nil
	})
}

// stall makes each call of the method wait, after telling of its arrival, until proceed is called.
func (f *fixture) stall(method string) (arrived <-chan struct{}, proceed func()) {
	arrivals, gate := make(chan struct{}, 10*maxCalls), make(chan struct{})
	f.fake.Intercept = func(ctx context.Context, call drivertest.Call, next func() error) error {
		if call.Method == method {
			arrivals <- struct{}{}
			select {
			case <-gate:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return next()
	}
	return arrivals, sync.OnceFunc(func() { close(gate) })
}

func wantError(t testing.TB, err error, status connect.Code, code string) {
	t.Helper()
	if err == nil || connect.CodeOf(err) != status || api.ProblemOf(err).GetCode() != code {
		t.Fatalf("got %v with the code %q, want %s with %s", err, api.ProblemOf(err).GetCode(), status, code)
	}
}

func wantMention(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error that says %q", err, words)
	}
}
