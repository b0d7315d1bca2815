package podman

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
)

var _ drivers.Witness = (*driver)(nil)

// Perishable implements [drivers.Witness]. It asks only for columns that Podman fills in by itself.
// With any other columns, or with none, Podman would run the container's own ps inside the container.
func (d *driver) Perishable(_ context.Context, sb drivers.Sandbox) ([]drivers.Exhibit, error) {
	return d.ProcessList(sb, "pid,ppid,user,state,time,args"), nil
}
