package docker

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
)

var _ drivers.Witness = (*driver)(nil)

// Perishable implements [drivers.Witness]. The arguments are for ps on the engine's machine.
func (d *driver) Perishable(_ context.Context, sb drivers.Sandbox) ([]drivers.Exhibit, error) {
	return d.ProcessList(sb, "-eww", "-o", "pid,ppid,uid,stat,etime,time,rss,args"), nil
}
