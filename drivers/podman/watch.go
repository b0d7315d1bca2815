package podman

import (
	"context"

	"github.com/docker/docker/api/types/events"

	"github.com/sandhold/sandhold/drivers"
)

// Watch implements [drivers.Watcher]. It leaves out the events of the guard's probes.
// Otherwise a watcher that verifies the guard would keep waking itself.
func (d *driver) Watch(ctx context.Context, _ []string, changed func(drivers.Ref)) error {
	return d.WatchExcept(ctx, isProbeEvent, changed)
}

// isProbeEvent reports whether the event may be ignored as a probe's. Any container can be
// given a probe's name, so an event that makes code run, such as a start, is never ignored.
func isProbeEvent(m events.Message) bool {
	switch m.Action {
	case "create", "kill", "stop", "die", "died", "cleanup", "remove":
		return looksLikeProbe(m.Actor.Attributes["name"], m.Actor.Attributes["image"])
	default:
		return false
	}
}
