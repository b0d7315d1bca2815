// Package moby drives an engine that speaks the Docker API. It is all that the Docker
// and Podman drivers have in common.
package moby

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
)

// UserAgent marks sandhold's own requests.
const UserAgent = "sandhold"

// Product is how errors speak of an engine.
type Product struct {
	Name string
	// StartHint says how to bring up an engine that is not listening.
	StartHint string
}

// Driver implements the contract, with every optional interface but the guard.
type Driver struct {
	product  Product
	endpoint Endpoint
	client   *client.Client

	negotiate  sync.Once
	negotiated atomic.Bool

	// imageLabels are by image ID, and modes by container ID. Neither ever changes.
	imageLabels memo[map[string]string]
	modes       memo[namespaceModes]
	// jobs is what the latest Observe found. Only a listing shows who waits for a container.
	jobs atomic.Pointer[composeJobs]
}

var _ interface {
	drivers.Driver
	drivers.Disarmer
	drivers.Freezer
	drivers.ImageResolver
	drivers.Linker
	drivers.Noter
	drivers.Rearmer
	drivers.Tidier
	drivers.Watcher
} = (*Driver)(nil)

// New returns a driver without contacting the engine.
func New(product Product, endpoint Endpoint) (*Driver, error) {
	c, err := client.NewClientWithOpts(
		client.WithHost(endpoint.apiHost()),
		client.WithHTTPClient(endpoint.httpClient()),
		client.WithUserAgent(UserAgent),
	)
	if err != nil {
		return nil, err
	}
	return &Driver{product: product, endpoint: endpoint, client: c}, nil
}

// Info implements [drivers.Driver].
func (d *Driver) Info() drivers.Info {
	return drivers.Info{Endpoint: d.endpoint.String(), MarkersOutlive: true}
}

// Endpoint returns where the engine listens.
func (d *Driver) Endpoint() Endpoint { return d.endpoint }

// Close implements [drivers.Driver].
func (d *Driver) Close() error { return d.client.Close() }

// Call makes one request, in an API version that the engine knows, and explains its failure.
func Call[T any](ctx context.Context, d *Driver, request func(*client.Client) (T, error)) (T, error) {
	if err := d.agreeOnVersion(ctx); err != nil {
		var zero T
		return zero, drivers.NoEffect(d.explain(err))
	}
	result, err := request(d.client)
	return result, d.explain(err)
}

// Do is [Call] for a request without a result.
func (d *Driver) Do(ctx context.Context, request func(*client.Client) error) error {
	_, err := Call(ctx, d, func(c *client.Client) (struct{}, error) { return struct{}{}, request(c) })
	return err
}

// agreeOnVersion stands in for the client's lazy negotiation, which pings under a lock:
// on a hung engine, one call without a deadline would keep all others past theirs.
func (d *Driver) agreeOnVersion(ctx context.Context) error {
	if d.negotiated.Load() {
		return nil
	}
	ping, err := d.client.Ping(ctx)
	if err != nil {
		return err
	}
	d.negotiate.Do(func() {
		d.client.NegotiateAPIVersionPing(ping)
		d.negotiated.Store(true)
	})
	return nil
}
