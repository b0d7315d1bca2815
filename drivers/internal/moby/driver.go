// Package moby drives an engine that speaks the Docker API. It is all that the Docker
// and Podman drivers have in common.
package moby

import (
	"net/http"
	"sync/atomic"

	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
)

// UserAgent marks sandhold's own requests.
const UserAgent = "sandhold"

// Product has the words that error messages use for an engine.
type Product struct {
	Name string
	// StartHint says how to bring up an engine that is not listening.
	StartHint string
}

// Driver implements the contract, with every optional interface but the guard.
type Driver struct {
	product  Product
	endpoint Endpoint
	http     *http.Client
	// agreed is the client for the API version that was negotiated last. See [Call].
	agreed atomic.Pointer[client.Client]

	// imageLabels is keyed by image ID, and modes by container ID. The cached facts never change.
	imageLabels memo[map[string]string]
	modes       memo[namespaceModes]
	// jobs is what the latest Observe found. Inspecting one container cannot show who waits for it.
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
	if _, err := client.ParseHostURL(endpoint.apiHost()); err != nil {
		return nil, err
	}
	return &Driver{product: product, endpoint: endpoint, http: endpoint.httpClient()}, nil
}

// Info implements [drivers.Driver].
func (d *Driver) Info() drivers.Info {
	return drivers.Info{Endpoint: d.endpoint.String(), MarkersOutlive: true}
}

// Endpoint returns where the engine listens.
func (d *Driver) Endpoint() Endpoint { return d.endpoint }

// Close implements [drivers.Driver].
func (d *Driver) Close() error {
	d.http.CloseIdleConnections()
	return nil
}
