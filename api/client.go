// Package api connects to the server that "sandhold watch --listen" runs. Begin with [New].
// The messages are in [github.com/sandhold/sandhold/api/sandhold/v1].
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/sandhold/sandhold/api/internal/sandhold/v1/sandholdv1connect"
	sandholdv1 "github.com/sandhold/sandhold/api/sandhold/v1"
)

// Options say who is calling, and whom to trust.
type Options struct {
	// Token is a secret from "sandhold token create". Only a unix socket works without one.
	Token string
	// Actor names a caller that has no token. If there is a token, the server uses the token's name instead.
	Actor string
	// TLS, if set, replaces the default settings, and turns TLS on for a HOST:PORT on loopback.
	TLS *tls.Config
	// Strict sends requests as JSON, so that an older server refuses a field that it does not know. In
	// protobuf the server would ignore the field, and might then act on more sandboxes than were asked for.
	Strict bool
}

// Client has every method of the service, and will gain the methods that later versions add. The interface
// that it embeds never gains methods, so programs can safely implement that interface.
type Client struct {
	sandholdv1.SandboxServiceClient
	whole sandholdv1connect.SandboxServiceClient
}

// Close ends a Released hold, so that each sandbox's mode applies again. It needs the scope release. It does
// not close the client, which needs no closing.
func (c *Client) Close(ctx context.Context, req *sandholdv1.CloseRequest) (*sandholdv1.Report, error) {
	return c.whole.Close(ctx, req)
}

// NewClient is [New] for a program that needs only the methods of the interface.
func NewClient(address string, opts Options) (sandholdv1.SandboxServiceClient, error) {
	client, err := New(address, opts)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// New returns a client for unix:///PATH, https://HOST:PORT or HOST:PORT. The last form uses TLS unless HOST
// is a loopback address, so nothing leaves the machine in clear text.
//
// It contacts nothing. The client is safe for concurrent use, and keeps its connections.
func New(address string, opts Options) (*Client, error) {
	if strings.ContainsFunc(opts.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token has a space, a line break or another character that no token has")
	}
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	transport := &http.Transport{
		DialContext: dialer.DialContext, TLSClientConfig: opts.TLS.Clone(), TLSHandshakeTimeout: dialer.Timeout,
		ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
	}
	base := "http://localhost"
	if path, ok := strings.CutPrefix(address, "unix://"); ok && filepath.IsAbs(path) {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.DialContext(ctx, "unix", path) }
	} else {
		u, err := baseURL(address, opts.TLS != nil)
		if err != nil {
			return nil, err
		}
		if base = u.String(); u.Scheme == "http" {
			dialer.Control = onlyLoopback
		}
	}
	var encoding []connect.ClientOption
	if opts.Strict {
		encoding = append(encoding, connect.WithProtoJSON())
	}
	whole := sandholdv1connect.NewSandboxServiceClient(caller{transport, opts}, base, encoding...)
	return &Client{SandboxServiceClient: whole, whole: whole}, nil
}

func baseURL(address string, wantTLS bool) (*url.URL, error) {
	bare := !strings.Contains(address, "://")
	if bare {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || bare && u.Port() == "" ||
		u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("write the server's address as unix:///PATH, HOST:PORT or https://HOST:PORT")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	switch loopback := ip.IsLoopback() || u.Hostname() == "localhost"; {
	case bare && loopback && !wantTLS:
		u.Scheme = "http"
	case u.Scheme == "http" && !loopback:
		return nil, fmt.Errorf("%s is not loopback, so http:// would show the token to the network: use https://", u.Hostname())
	}
	return u, nil
}

// onlyLoopback checks the address that is really dialled, because a resolver could map localhost to another
// machine.
func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if peer, err := netip.ParseAddrPort(address); err != nil || !peer.Addr().IsLoopback() {
		return fmt.Errorf("%s is not loopback: use https://", address)
	}
	return nil
}

// caller adds the token or the actor to each request. It follows no redirect, so the token is never sent to
// another server.
type caller struct {
	transport *http.Transport
	Options
}

func (c caller) Do(req *http.Request) (*http.Response, error) {
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	} else if c.Actor != "" {
		req.Header.Set("Sandhold-Actor", c.Actor)
	}
	return c.transport.RoundTrip(req)
}

// ProblemOf returns the problem that made a call fail, with its stable code and the ID of
// the hold concerned. It is nil if there is none, as when the server was not reached.
func ProblemOf(err error) *sandholdv1.Problem { return detail[*sandholdv1.Problem](err) }

// ReportOf returns the report of a call that failed, or nil. A call on several sandboxes
// may fail for one and change the others.
func ReportOf(err error) *sandholdv1.Report { return detail[*sandholdv1.Report](err) }

func detail[Message any](err error) (none Message) {
	if failure, ok := errors.AsType[*connect.Error](err); ok {
		for _, d := range failure.Details() {
			value, _ := d.Value() // A detail that cannot be decoded is not the one that we want.
			if message, ok := value.(Message); ok {
				return message
			}
		}
	}
	return none
}
