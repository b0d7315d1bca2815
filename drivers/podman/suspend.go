package podman

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/schema"
)

// stopInterval is short, since a crashing container is stoppable only for moments.
const stopInterval = 10 * time.Millisecond

// Suspend implements [drivers.Driver]. Podman ignores a stop that comes between two runs
// of a crashing container, and can answer one before the container has exited, so this
// asks until it sees the container down.
func (d *driver) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	c, err := d.find(ctx, sb.Ref)
	if err != nil {
		return drivers.NoEffect(err)
	}
	for !c.Stopped() {
		if c.Phase == schema.Paused {
			return d.Kill(ctx, c)
		}
		// Unlike Docker's, a stop with no time to wait sends only SIGKILL. Unlike a kill, it
		// also counts against the restart policy if the process has just died by itself.
		if err := d.Stop(ctx, c, max(grace, 0)); err != nil {
			return err
		}
		if c, err = d.find(ctx, c.Ref); err != nil {
			return errors.New("cannot see whether the stop worked: " + err.Error()) // Not ErrNoEffect.
		}
		if wait.For(ctx, stopInterval) != nil {
			return fmt.Errorf("the container is still %s: %w", c.Phase, ctx.Err())
		}
	}
	return nil
}
