// Package server serves a [reconcile.Reconciler] over gRPC, and over HTTP with JSON. It
// decides who may call what, and has no rule of its own about sandboxes.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/sandhold/sandhold/api/internal/sandhold/v1/sandholdv1connect"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Limits on a request. The manual lists them.
const (
	maxRequestBytes = 1 << 20
	maxHeaderBytes  = 32 << 10
	// patience is how long a client may take to send a request, or to receive one write.
	patience = 30 * time.Second
	// farewell is how long the last replies get once the server is told to stop.
	farewell = 2 * time.Second
)

// Config is what a [Server] serves, where and to whom.
type Config struct {
	// Address is unix:///PATH or HOST:PORT. TCP needs tokens. It also needs TLS, except on loopback.
	Address string
	// Tokens is the file that "sandhold token" keeps. It is read for every request.
	Tokens string
	// RequireToken turns away a caller with no token on a unix socket too. Otherwise such a
	// caller has every scope, as the socket's owner has on the command line.
	RequireToken bool
	// CertFile and KeyFile, both in PEM, turn TLS on. They are read for every connection.
	CertFile, KeyFile string
	// AlertLimit is the Limit of [reconcile.AlerterConfig]. Alerted, if set, is called with the outcome of
	// each alert.
	AlertLimit int
	Alerted    func(reconcile.AlertOutcome)

	// The fields below are required, except for FilesForHold, Reload and HoldsDir. HoldsDir is as in
	// [reconcile.Options].
	Reconciler *reconcile.Reconciler
	HoldsDir   string
	// Files returns the files as they are now.
	Files func(context.Context) schema.Desired
	// Reload signals that the files may have changed. Without it, the renewal of a lease may use files that
	// are up to a minute old.
	Reload <-chan struct{}
	// FilesForHold, if set, replaces Files for a hold, because a hold need not wait until all the files are
	// read.
	FilesForHold func(context.Context, reconcile.Scope) schema.Desired
	// Sandboxes returns a watcher's latest view, and a channel that is closed when there is a newer view.
	Sandboxes func() ([]reconcile.Status, <-chan struct{})
	Log       *slog.Logger
}

// Server is listening already, but answers requests only once [Server.Serve] is called.
type Server struct {
	config   Config
	listener net.Listener
	patience time.Duration
}

// Addr is where it listens.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers until ctx ends, and then stops listening. A transition that is still
// under way by then stays on record as an open intent.
func (s *Server) Serve(ctx context.Context) error {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	alerter := s.config.Reconciler.NewAlerter(ctx, reconcile.AlerterConfig{
		Load: s.config.Files, Limit: s.config.AlertLimit, Acted: func(done *reconcile.Report) { logAlertsStop(s.config.Log, done) },
	})
	defer alerter.Close()
	server := &http.Server{
		Handler: s.handler(ctx, alerter), Protocols: &protocols, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: s.patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(s.listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	_ = server.Shutdown(parting) // The deferred Close ends any request that takes longer.
	if err := <-ended; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler(life context.Context, alerter *reconcile.Alerter) http.Handler {
	config := s.config
	config.Log = slog.New(&sparing{Handler: config.Log.Handler()})
	gate := newGate(tokens.File(config.Tokens), config.RequireToken, config.Log)
	service := withLeases(newService(life, config, gate))
	options := connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxRequestBytes), connect.WithCompressMinBytes(1<<10),
		connect.WithCodec(jsonCodec("json")), connect.WithCodec(jsonCodec("json; charset=utf-8")),
	)
	reflector := grpcreflect.NewStaticReflector(pb.SandboxServiceName, grpchealth.HealthV1ServiceName)
	mux := http.NewServeMux()
	mux.Handle(sandholdv1connect.NewSandboxServiceHandler(service, options))
	mux.Handle(grpcreflect.NewHandlerV1(reflector, options))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, options))
	mux.Handle(grpchealth.NewHandler(grpchealth.NewStaticChecker(pb.SandboxServiceName), options))
	// Limit the body too. With only the limit on a message, connect would read all of an endless message to
	// report its size.
	methods := http.MaxBytesHandler(mux, 2*maxRequestBytes)
	// Wakes bypass the mux, which would redirect a path that is not in its clean form. A wake reads no body,
	// so it needs no limit.
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, wakePrefix):
			service.wake(w, r)
		case r.URL.Path == alertsPath:
			service.alerts(w, r, alerter)
		default:
			methods.ServeHTTP(w, r)
		}
	})
	return impatient(gate.guard(routes), s.patience)
}
