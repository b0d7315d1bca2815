package docker

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
)

// Inspect implements [drivers.Driver]. A hold freezes a --rm container, and gives Transient as
// the reason. So that text also warns of the loss that neither the freeze nor the guard prevents.
func (d *driver) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	sb, err := d.Driver.Inspect(ctx, ref)
	if sb.Transient != "" {
		sb.Transient += ", so Docker also deletes it when dockerd stops, frozen or not"
	}
	return sb, err
}
