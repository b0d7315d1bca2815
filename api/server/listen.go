package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/sandhold/sandhold/internal/front/tokens"
)

// Listen opens the address, unless that would leave the API open to strangers or show
// tokens to the network.
func Listen(config Config) (*Server, error) {
	listener, err := listen(&config)
	if err != nil {
		return nil, fmt.Errorf("not listening on %s: %w", config.Address, err)
	}
	return &Server{config, listener, patience}, nil
}

func listen(config *Config) (net.Listener, error) {
	path, isUnix := strings.CutPrefix(config.Address, "unix://")
	secure := config.CertFile+config.KeyFile != ""
	if _, port, _ := net.SplitHostPort(config.Address); isUnix && !filepath.IsAbs(path) || !isUnix && (port == "" || strings.Contains(config.Address, "/")) {
		return nil, errors.New("write unix:///PATH or HOST:PORT")
	}
	if config.RequireToken = config.RequireToken || !isUnix; config.RequireToken {
		if all, err := tokens.File(config.Tokens).List(); err != nil {
			return nil, err
		} else if len(all) == 0 {
			return nil, fmt.Errorf("callers need a token, and %s has none: run sandhold token create", config.Tokens)
		}
	}
	if isUnix && secure {
		return nil, errors.New("a unix socket takes no TLS certificate")
	} else if isUnix {
		return listenUnix(path)
	}

	address, err := net.ResolveTCPAddr("tcp", config.Address)
	switch {
	case err != nil:
		return nil, err
	case secure:
		return listenTLS(address, config.CertFile, config.KeyFile)
	case !address.IP.IsLoopback():
		return nil, errors.New("an address that other machines can reach needs TLS: give a certificate and its key, or listen on 127.0.0.1")
	}
	return net.ListenTCP("tcp", address)
}

func listenTLS(address *net.TCPAddr, certFile, keyFile string) (net.Listener, error) {
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		return nil, fmt.Errorf("TLS needs a certificate and its key: %w", err)
	}
	return tls.Listen("tcp", address.String(), &tls.Config{GetCertificate: load, NextProtos: []string{"h2", "http/1.1"}})
}

// listenUnix creates the socket in a private folder, sets its mode, and then moves it into place. So nobody
// else can connect before the mode is set, whatever the umask is.
func listenUnix(path string) (net.Listener, error) {
	if err := vacant(path); err != nil {
		return nil, err
	}
	private, err := os.MkdirTemp(filepath.Dir(path), ".")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	draft := filepath.Join(private, "s")
	listener, err := net.Listen("unix", draft)
	if err != nil {
		return nil, pathTooLong(err)
	}
	if err = os.Chmod(draft, 0o600); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return socket{listener, path, sync.OnceValue(func() error { return errors.Join(os.Remove(path), listener.Close()) })}, nil
}

// vacant succeeds if nothing is at path, or only the socket that a killed server left behind.
func vacant(path string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return errors.New("that path exists, and is not a socket")
	}
	switch conn, err := net.Dial("unix", path); {
	case err == nil:
		return errors.Join(errors.New("another server is listening there"), conn.Close())
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ECONNREFUSED):
		return nil
	default:
		return pathTooLong(err)
	}
}

// pathTooLong explains the "invalid argument" that a socket's path of about 100 bytes gets.
func pathTooLong(err error) error {
	if errors.Is(err, syscall.EINVAL) {
		return errors.New("the path is too long for a socket: keep it under 90 bytes")
	}
	return err
}

// socket is a listener that has been moved to path.
type socket struct {
	net.Listener
	path  string
	close func() error
}

func (s socket) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: s.path} }
func (s socket) Close() error   { return s.close() }
