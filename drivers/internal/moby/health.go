package moby

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
)

// resultDelay gives Podman 4 time to store the result of a health check. It sends the event before it
// does.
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

// isCheck reports whether this is the event that Podman sends at every health check. Docker sends an
// event only when the health changes, and puts the new status after a colon.
func isCheck(m events.Message) bool { return m.Action == events.ActionHealthStatus }

// sendHealth inspects a container that has just been checked.
func (d *Driver) sendHealth(ctx context.Context, id string, slots *semaphore.Weighted, checked chan<- Container) {
	select {
	case <-time.After(resultDelay):
	case <-ctx.Done():
	}
	if c, err := d.resolveInTurn(ctx, id, slots); err == nil { // After an error, the next check tries again.
		send(ctx, checked, c)
	}
}

// results has the latest health of each container that has passed or failed a check, by ID.
type results map[string]drivers.Health

// update reports whether the container's result is new.
func (r results) update(c Container) bool {
	if c.Health != drivers.HealthPassing && c.Health != drivers.HealthFailing {
		delete(r, c.NativeID) // The container has started or stopped, and other events report that.
		return false
	}
	before := r[c.NativeID]
	r[c.NativeID] = c.Health
	return before != c.Health
}
