package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sandhold/sandhold/api/server"
	"github.com/sandhold/sandhold/internal/front/source"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// listenFlags say where watch serves the API, and to whom.
type listenFlags struct {
	address, tokens, certFile, keyFile string
	alertLimit                         int
}

func (l *listenFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&l.address, "listen", "", "serve the API at this `address`: unix:///PATH, or HOST:PORT, which needs tokens")
	flags.StringVar(&l.tokens, "tokens", "", "require a token from this `file`, on a unix socket too (default for TCP: tokens.json beside the state)")
	flags.StringVar(&l.certFile, "tls-cert", "", "the API's certificate, as a PEM `file`; needed off loopback")
	flags.StringVar(&l.keyFile, "tls-key", "", "the certificate's key, as a PEM `file`")
	flags.IntVar(&l.alertLimit, "alert-limit", 10, "the most sandboxes that alerts may hold in ten minutes")
}

// listen serves the API, if it was asked for, until ctx ends.
func (w *watchRun) listen(ctx context.Context, space *workspace, files *source.Files) error {
	if w.api.address == "" {
		return nil
	}
	tokens, err := w.tokenFile(w.api.tokens)
	if err != nil {
		return err
	}
	reload, err := files.Watch(ctx) // Each signal has one receiver, so the watcher's cannot be shared.
	if err != nil {
		return err
	}
	api, err := server.Listen(server.Config{
		Address: w.api.address, Tokens: string(tokens), RequireToken: w.api.tokens != "", CertFile: w.api.certFile, KeyFile: w.api.keyFile,
		AlertLimit: w.api.alertLimit, Alerted: w.monitor.Alerted,
		Reconciler: space.Reconciler, HoldsDir: w.config.HoldsDir, Files: w.config.Load, Reload: reload, Log: w.log,
		Sandboxes: func() ([]reconcile.Status, <-chan struct{}) { return w.sandboxes(ctx, space) },
		FilesForHold: func(ctx context.Context, scope reconcile.Scope) schema.Desired {
			return w.filesForHold(ctx, space.store, scope, func() schema.Desired { return w.config.Load(ctx) })
		},
	})
	if err != nil {
		return err
	}
	w.log.Info("serving the API", "address", api.Addr().String())
	w.helpers.Go(func() {
		if err := api.Serve(ctx); err != nil {
			w.log.Error("problem", "error", err) // The watcher goes on enforcing holds.
		}
	})
	return nil
}
