package podman

import (
	"context"

	"github.com/docker/docker/api/types/events"

	"github.com/sandhold/sandhold/drivers"
)

// Watch implements [drivers.Watcher]. It leaves out the guard's probes, or a watcher that
// verifies the guard would wake itself for ever.
func (d *driver) Watch(ctx context.Context, _ []string, changed func(drivers.Ref)) error {
	return d.WatchExcept(ctx, isProbeEvent, changed)
}

// isProbeEvent is false of all that makes code run, since any container can dress as a probe.
func isProbeEvent(m events.Message) bool {
	switch m.Action {
	case "create", "kill", "stop", "die", "died", "cleanup", "remove":
		return looksLikeProbe(m.Actor.Attributes["name"], m.Actor.Attributes["image"])
	default:
		return false
	}
}
