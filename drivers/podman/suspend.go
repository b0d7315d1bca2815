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

// stopInterval is short, because a container that keeps crashing can be stopped only while it runs.
const stopInterval = 10 * time.Millisecond

// Suspend implements [drivers.Driver]. Podman ignores a stop that comes between two runs
// of a crashing container. It can also answer a stop before the container has exited. So
// Suspend repeats the stop until it sees that the container is down.
func (d *driver) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	c, err := d.find(ctx, sb.Ref)
	if err != nil {
		return drivers.NoEffect(err)
	}
	for !c.Stopped() {
		if c.Phase == schema.Paused {
			return d.Kill(ctx, c)
		}
		// With no grace period, Podman's stop sends only SIGKILL, so no kill is needed as on Docker.
		// A stop is also safer: it prevents a restart even if the process has just died by itself.
		if err := d.Stop(ctx, c, max(grace, 0)); err != nil {
			return err
		}
		if c, err = d.find(ctx, c.Ref); err != nil {
			// The cause is not wrapped. It may be an ErrNoEffect, but the stop may have had an effect.
			return errors.New("cannot see whether the stop worked: " + err.Error())
		}
		if wait.For(ctx, stopInterval) != nil {
			return fmt.Errorf("the container is still %s: %w", c.Phase, ctx.Err())
		}
	}
	return nil
}
