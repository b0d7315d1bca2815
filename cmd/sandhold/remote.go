package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandhold/sandhold/api"
	"github.com/sandhold/sandhold/internal/front/remote"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// operations are the methods of a [reconcile.Reconciler] that a server offers too.
type operations interface {
	Status(context.Context, schema.Desired, reconcile.StatusRequest) (*reconcile.Report, error)
	Hold(context.Context, schema.Desired, reconcile.HoldRequest) (*reconcile.Report, error)
	Release(context.Context, schema.Desired, reconcile.ReleaseRequest) (*reconcile.Report, error)
	CloseHold(context.Context, schema.Desired, reconcile.CloseRequest) (*reconcile.Report, error)
	Suspend(context.Context, schema.Desired, reconcile.Scope) (*reconcile.Report, error)
	Resume(context.Context, schema.Desired, reconcile.ResumeRequest) (*reconcile.Report, error)
	Lease(context.Context, schema.Desired, reconcile.LeaseRequest) (*reconcile.Report, error)
	Delete(context.Context, schema.Desired, reconcile.DeleteRequest) (*reconcile.Report, error)
	History(context.Context, schema.Desired, reconcile.Scope, schema.HistoryFilter) ([]schema.Event, *reconcile.Report, error)
	Evidence(context.Context, schema.Desired, reconcile.EvidenceRequest, io.Writer) (*reconcile.Report, error)
	Prune(context.Context, time.Time) (int64, error)
}

// remoteFlags say which server to go through. The token has no flag, since any user can
// read a command line.
type remoteFlags struct{ address, caFile string }

func (r *remoteFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&r.address, "server", "", "send the command to the sandhold watch at this `address`, with $SANDHOLD_TOKEN (default $SANDHOLD_SERVER)")
	flags.StringVar(&r.caFile, "server-ca", "", "trust the server's certificate by this PEM `file` (default $SANDHOLD_SERVER_CA, or the system's roots)")
}

// serverAddress is used only by the commands that can go through a server. The other commands ignore
// SANDHOLD_SERVER, so that they still work in a shell where it is set.
func (a *app) serverAddress() string { return cmp.Or(a.remote.address, a.getenv("SANDHOLD_SERVER")) }

// words returns these flags as they were given, for a command that sandhold suggests.
func (r *remoteFlags) words() (words []string) {
	if r.address != "" {
		words = append(words, "--server", r.address)
	}
	if r.caFile != "" {
		words = append(words, "--server-ca", r.caFile)
	}
	return words
}

// hereOrRemote makes the body of a command that also works through a server.
func (a *app) hereOrRemote(do func(context.Context, operations, schema.Desired, []string) (outcome, error)) func(*cobra.Command, []string) error {
	return a.hereOrRemoteWith(func(ctx context.Context, _ *workspace, _ []string) schema.Desired { return a.optionalFiles(ctx) }, do)
}

// hereOrRemoteWith is hereOrRemote for a command that has its own way to read the files here.
func (a *app) hereOrRemoteWith(
	files func(context.Context, *workspace, []string) schema.Desired,
	do func(context.Context, operations, schema.Desired, []string) (outcome, error),
) func(*cobra.Command, []string) error {
	here := a.inWorkspace(func(ctx context.Context, w *workspace, args []string) (outcome, error) {
		return do(ctx, w, files(ctx, w, args), args)
	})
	return func(cmd *cobra.Command, args []string) error {
		server, err := a.server(cmd)
		if err != nil {
			return err
		} else if server == nil {
			return here(cmd, args)
		}
		result, err := do(cmd.Context(), server, schema.Desired{}, args)
		if err == nil {
			a.finish(cmd, result)
		}
		return err
	}
}

// server returns the server to go through, or nil if the command works here.
func (a *app) server(cmd *cobra.Command) (operations, error) {
	address := a.serverAddress()
	if address == "" && a.remote.caFile != "" {
		return nil, usageError(cmd, "--server-ca needs --server")
	} else if address == "" {
		return nil, nil
	}
	opts := api.Options{Token: a.getenv("SANDHOLD_TOKEN"), Strict: newerThanSomeServers(cmd)}
	if opts.Token != "" && a.actor != "" {
		return nil, usageError(cmd, "a server records the token's name as the actor, so leave out --actor")
	}
	opts.Actor = a.origin().Actor
	var err error
	if opts.TLS, err = trusting(cmp.Or(a.remote.caFile, a.getenv("SANDHOLD_SERVER_CA"))); err != nil {
		return nil, fmt.Errorf("the server's CA cannot be read: %w", err)
	}
	client, err := api.New(address, opts)
	return remote.Server{Client: client, Address: address, Selector: a.selector.text}, err
}

func trusting(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New(caFile + " has no certificate in PEM")
	}
	return &tls.Config{RootCAs: roots}, nil
}
