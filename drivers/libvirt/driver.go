// Package libvirt suspends, resumes and holds QEMU domains, over libvirt's own protocol.
package libvirt

import (
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

type driver struct {
	endpoint endpoint
	idle     idleList
}

var _ interface {
	drivers.Configurer
	drivers.Noter
} = (*driver)(nil)

// Open returns the driver for the URI target.Host, which defaults to LIBVIRT_DEFAULT_URI
// and then to qemu:///system. It connects when it is first used.
func Open(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	e, err := resolveEndpoint(target.Host, getenv)
	if err != nil {
		return nil, err
	}
	return &driver{endpoint: e}, nil
}

func (d *driver) Info() drivers.Info { return drivers.Info{Endpoint: d.endpoint.String()} }

func (d *driver) Close() error {
	d.idle.close()
	return nil
}
