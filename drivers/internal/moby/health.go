package moby

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
)

// resultDelay is the time that Podman 4 gets to store a check's result. It sends the event first.
const resultDelay = 200 * time.Millisecond

func health(state *container.State) drivers.Health {
	if state.Health == nil || state.Status != container.StateRunning {
		return drivers.HealthUnchecked
	}
	switch state.Health.Status {
	case "", container.NoHealthcheck:
		return drivers.HealthUnchecked
	case container.Healthy:
		return drivers.HealthPassing
	case container.Unhealthy:
		return drivers.HealthFailing
	default: // Besides "starting", Podman 5 has "reset" from a thaw until the next check.
		return drivers.HealthPending
	}
}

// isCheck reports whether the event is Podman's, which comes at every check of health.
// Docker's comes only at a change, and has the new status after a colon.
func isCheck(m events.Message) bool { return m.Action == events.ActionHealthStatus }

// sendHealth inspects a container that has just been checked.
func (d *Driver) sendHealth(ctx context.Context, id string, slots *semaphore.Weighted, checked chan<- Container) {
	select {
	case <-time.After(resultDelay):
	case <-ctx.Done():
	}
	if c, err := d.resolveInTurn(ctx, id, slots); err == nil { // Otherwise the next check tells.
		send(ctx, checked, c)
	}
}

// results has the latest health of each container that has passed or failed a check, by ID.
type results map[string]drivers.Health

// update reports whether the container's result is new.
func (r results) update(c Container) bool {
	if c.Health != drivers.HealthPassing && c.Health != drivers.HealthFailing {
		delete(r, c.NativeID) // It has started or stopped, which other events tell.
		return false
	}
	before := r[c.NativeID]
	r[c.NativeID] = c.Health
	return before != c.Health
}
