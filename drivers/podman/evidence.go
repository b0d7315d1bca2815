package podman

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
)

var _ drivers.Witness = (*driver)(nil)

// Perishable names only columns that Podman fills in by itself. For any other argument, and
// for its default, Podman runs the container's own ps inside the container.
func (d *driver) Perishable(_ context.Context, sb drivers.Sandbox) ([]drivers.Exhibit, error) {
	return d.ProcessList(sb, "pid,ppid,user,state,time,args"), nil
}
