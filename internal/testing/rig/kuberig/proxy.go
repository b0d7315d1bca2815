//go:build e2e

package kuberig

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// proxy is one engine's way to the API server. It implements [rig.Daemon], so that a
// test can take the server out of service for itself alone.
type proxy struct {
	address, server string
	// stop closes the listener and every connection.
	stop func()
}

func startProxy(t testing.TB, server string) *proxy {
	t.Helper()
	p := &proxy{address: "127.0.0.1:0", server: server, stop: func() {}}
	p.Up(t)
	t.Cleanup(func() { p.stop() })
	return p
}

// Down refuses connections.
func (p *proxy) Down(testing.TB) { p.stop() }

// Hang takes connections and never answers.
func (p *proxy) Hang(t testing.TB) {
	t.Helper()
	p.listen(t, func(client net.Conn) { _, _ = io.Copy(io.Discard, client) })
}

// Up passes connections on.
func (p *proxy) Up(t testing.TB) {
	t.Helper()
	p.listen(t, func(client net.Conn) {
		server, err := net.Dial("tcp", p.server)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	})
}

func (p *proxy) listen(t testing.TB, serve func(net.Conn)) {
	t.Helper()
	p.stop()
	listener, err := net.Listen("tcp", p.address)
	rig.Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	p.address, p.stop = listener.Addr().String(), func() { _ = listener.Close(); cancel() }
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				defer context.AfterFunc(ctx, func() { _ = client.Close() })()
				serve(client)
			}()
		}
	}()
}
