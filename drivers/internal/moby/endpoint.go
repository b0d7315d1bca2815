package moby

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/docker/client"
)

// Endpoint is where an engine listens, and how to get there.
type Endpoint struct {
	// URL has the scheme unix, tcp or ssh.
	URL url.URL
	// TLS secures a tcp endpoint.
	TLS *tls.Config
	// Tunnel connects to an ssh endpoint.
	Tunnel func(ctx context.Context, network, address string) (net.Conn, error)
}

// ParseEndpoint reads a host as Docker's and Podman's clients take it. Its errors do not
// repeat the host, which may have a password in it.
func ParseEndpoint(host string) (Endpoint, error) {
	if path, ok := strings.CutPrefix(host, "unix:"); ok {
		if path = strings.TrimPrefix(path, "//"); !filepath.IsAbs(path) {
			return Endpoint{}, errors.New("a socket's path must be absolute, as in unix:///run/engine.sock")
		}
		return Endpoint{URL: url.URL{Scheme: "unix", Path: RealPath(path)}}, nil
	}
	if !strings.Contains(host, "://") && strings.Contains(host, ":") {
		host = "tcp://" + host
	}
	u, err := url.Parse(host)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Scheme != "tcp" && u.Scheme != "ssh" {
		return Endpoint{}, errors.New("the host must be unix:///PATH, tcp://HOST:PORT or ssh://USER@HOST")
	}
	if _, secret := u.User.Password(); secret || u.User != nil && u.Scheme == "tcp" {
		return Endpoint{}, errors.New("the host must not contain credentials: use TLS certificates or an ssh key")
	}
	if u.Scheme == "tcp" {
		u.Host = net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "2375"))
	}
	return Endpoint{URL: url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}}, nil
}

// maxLinks ends a loop of symbolic links. Linux has the same limit.
const maxLinks = 40

// RealPath follows symbolic links as far as they exist. An engine that is down removes its
// socket, and perhaps the folder too, and its endpoint must keep the same name meanwhile.
func RealPath(path string) string { return realPath(filepath.Clean(path), maxLinks) }

func realPath(path string, links int) string {
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	parent = realPath(parent, links)
	path = filepath.Join(parent, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return realPath(filepath.Clean(target), links-1)
}

// Socket returns the path of a unix endpoint.
func (e Endpoint) Socket() (path string, local bool) { return e.URL.Path, e.URL.Scheme == "unix" }

// String returns the endpoint in its canonical form, which [ParseEndpoint] can read.
func (e Endpoint) String() string {
	if path, local := e.Socket(); local {
		return "unix://" + path
	}
	return e.URL.String()
}

func (e Endpoint) apiHost() string {
	if e.URL.Scheme == "tcp" {
		return e.String()
	}
	return "tcp://" + client.DummyHost
}

func (e Endpoint) httpURL() string {
	scheme := "http"
	if e.TLS != nil {
		scheme = "https"
	}
	return scheme + strings.TrimPrefix(e.apiHost(), "tcp")
}

func (e Endpoint) httpClient() *http.Client {
	transport := &http.Transport{DialContext: e.dial, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second}
	if e.URL.Scheme == "tcp" {
		transport.Proxy, transport.TLSClientConfig = http.ProxyFromEnvironment, e.TLS
	}
	return &http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}
}

func (e Endpoint) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	switch e.URL.Scheme {
	case "unix":
		network, address = "unix", e.URL.Path
	case "ssh":
		dial = e.Tunnel
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, &dialError{err}
	}
	return conn, nil
}

// dialError shows that a request was never sent. It has no Unwrap method, because Docker's client
// would replace a cause that it can see with its own guess.
type dialError struct{ cause error }

func (e *dialError) Error() string { return "cannot connect" }
