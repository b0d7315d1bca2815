package moby

import (
	"context"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
)

// Call makes one request, in an API version that the engine accepts, and explains its failure.
//
// An upgrade or a rollback of the engine can put the agreed version out of its range. The
// engine then answers 400 and does nothing else. So after a 400, Call negotiates again, and
// repeats the request once if the version has changed.
func Call[T any](ctx context.Context, d *Driver, request func(*client.Client) (T, error)) (result T, err error) {
	used, err := d.client(ctx)
	if err != nil {
		return result, err
	}
	result, err = request(used)
	if errdefs.IsInvalidArgument(err) {
		if fresh, failed := d.negotiate(ctx); failed == nil && fresh.ClientVersion() != used.ClientVersion() {
			result, err = request(fresh)
		}
	}
	return result, d.explain(err)
}

// Do is [Call] for a request without a result.
func (d *Driver) Do(ctx context.Context, request func(*client.Client) error) error {
	_, err := Call(ctx, d, func(c *client.Client) (struct{}, error) { return struct{}{}, request(c) })
	return err
}

// client returns the client for the agreed API version, and negotiates if there is none yet.
func (d *Driver) client(ctx context.Context) (*client.Client, error) {
	if agreed := d.agreed.Load(); agreed != nil {
		return agreed, nil
	}
	agreed, err := d.negotiate(ctx)
	return agreed, drivers.NoEffect(d.explain(err))
}

// negotiate asks the engine for its API version, and makes a new client for later calls.
// Calls in flight keep the client that they have, and all clients share their connections.
//
// Docker's own negotiation would not do. It runs once and can only lower the version. It also
// pings under a lock, so on a hung engine one call would keep all others past their deadlines.
func (d *Driver) negotiate(ctx context.Context) (*client.Client, error) {
	fresh, err := client.NewClientWithOpts(
		client.WithHost(d.endpoint.apiHost()),
		client.WithHTTPClient(new(*d.http)), // A copy, since Docker's client changes what it is given.
		client.WithUserAgent(UserAgent),
	)
	if err != nil {
		return nil, err
	}
	ping, err := fresh.Ping(ctx)
	if err != nil {
		return nil, err
	}
	fresh.NegotiateAPIVersionPing(ping)
	d.agreed.Store(fresh)
	return fresh, nil
}
