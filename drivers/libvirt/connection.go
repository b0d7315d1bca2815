package libvirt

import (
	"context"
	"net"
	"sync"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/sandhold/sandhold/drivers"
)

const maxIdle = 8

// connection serves one of the driver's calls at a time. The library takes no context. So when a call's
// context ends, the driver closes the connection, and the call can send no further request.
type connection struct {
	*virt.Libvirt
	transport net.Conn
}

func (c *connection) close() { _ = c.transport.Close() }

// query runs do on a connection of its own.
func query[T any](ctx context.Context, d *driver, do func(*connection) (T, error)) (T, error) {
	var zero T
	c, err := d.connect(ctx)
	if err != nil {
		return zero, drivers.NoEffect(err)
	}
	value, err := await(ctx, func() (T, error) { return do(c) }, func(T) {})
	if ctx.Err() != nil {
		c.close()
	} else {
		d.idle.put(c)
	}
	if err != nil {
		return zero, d.explain(err)
	}
	return value, nil
}

// command is query without a result.
func (d *driver) command(ctx context.Context, do func(*connection) error) error {
	_, err := query(ctx, d, func(c *connection) (struct{}, error) { return struct{}{}, do(c) })
	return err
}

func (d *driver) connect(ctx context.Context) (*connection, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c := d.idle.take(); c != nil {
		return c, nil
	}
	c, err := await(ctx, func() (*connection, error) { return d.dial(ctx) }, (*connection).close)
	if err != nil {
		return nil, d.explainConnect(err)
	}
	return c, nil
}

func (d *driver) dial(ctx context.Context) (*connection, error) {
	transport, err := d.endpoint.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{virt.NewWithDialer(dialers.NewAlreadyConnected(transport)), transport}
	defer context.AfterFunc(ctx, c.close)()
	if err := c.ConnectToURI(virt.ConnectURI("qemu:///" + d.endpoint.instance)); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// await returns when do returns, or when the context ends. If do returns a value after the context has ended,
// await passes that value to discard.
func await[T any](ctx context.Context, do func() (T, error), discard func(T)) (value T, err error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result)
	go func() {
		value, err := do()
		select {
		case results <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-results:
		if r.err == nil || ctx.Err() == nil {
			return r.value, r.err
		}
	case <-ctx.Done():
	}
	return value, ctx.Err()
}

// idleList keeps connections between calls.
type idleList struct {
	mu          sync.Mutex
	connections []*connection
	closed      bool
}

// take returns an idle connection that is still open, or nil if there is none.
func (l *idleList) take() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.connections) > 0 {
		c := l.connections[0]
		l.connections = l.connections[1:]
		if c.IsConnected() {
			return c
		}
		c.close()
	}
	return nil
}

func (l *idleList) put(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.connections) == maxIdle {
		c.close()
		return
	}
	l.connections = append(l.connections, c)
}

func (l *idleList) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.connections {
		c.close()
	}
	l.connections, l.closed = nil, true
}
