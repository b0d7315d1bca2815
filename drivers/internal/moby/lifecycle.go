package moby

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

var errGone = drivers.NoEffect(errors.New("the container no longer exists"))

// Suspend implements [drivers.Driver]. It inspects the container again and does not trust sb, because
// a stop thaws a container that was frozen meanwhile, and deletes a container that has --rm.
func (d *Driver) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	c, err := d.Find(ctx, sb.Ref)
	if err != nil || c.Stopped() {
		return drivers.NoEffect(err)
	}
	// Even a stop with no time to wait lets the container handle its signal.
	if grace <= 0 || c.Phase == schema.Paused {
		return d.Kill(ctx, c)
	}
	return d.Stop(ctx, c, grace)
}

// Stop asks a container that was just found to exit, and kills it after the grace period.
func (d *Driver) Stop(ctx context.Context, c Container, grace time.Duration) error {
	options := container.StopOptions{Timeout: new(int(math.Ceil(grace.Seconds())))}
	return d.end(ctx, c, func(api *client.Client) error { return api.ContainerStop(ctx, c.NativeID, options) })
}

// Kill ends a container that was just found, without letting it run again.
func (d *Driver) Kill(ctx context.Context, c Container) error {
	return d.end(ctx, c, func(api *client.Client) error { return api.ContainerKill(ctx, c.NativeID, "KILL") })
}

func (d *Driver) end(ctx context.Context, c Container, request func(*client.Client) error) error {
	switch {
	case c.Owner != "":
		return drivers.NoEffect(fmt.Errorf("%s runs this container, so sandhold does not stop it; stop it there instead", c.Owner))
	case c.Transient != "":
		return drivers.NoEffect(fmt.Errorf("a stop would delete the container: %s", c.Transient))
	}
	return d.unlessIn(ctx, c, d.Do(ctx, request), schema.Suspended, schema.Deleting, schema.Missing)
}

// Freeze implements [drivers.Freezer].
func (d *Driver) Freeze(ctx context.Context, sb drivers.Sandbox) error {
	c, err := d.Find(ctx, sb.Ref)
	if err != nil || c.Phase == schema.Paused || c.Stopped() {
		return drivers.NoEffect(err)
	}
	err = d.Do(ctx, func(api *client.Client) error { return api.ContainerPause(ctx, c.NativeID) })
	return d.unlessIn(ctx, c, err, schema.Paused)
}

// Resume implements [drivers.Driver].
func (d *Driver) Resume(ctx context.Context, sb drivers.Sandbox) error {
	c, err := d.Find(ctx, sb.Ref)
	switch {
	case err != nil:
		return drivers.NoEffect(err)
	case c.Phase == schema.Missing:
		return errGone
	}
	if err := d.refuseReplacement(ctx, c); err != nil {
		return drivers.NoEffect(err)
	}
	changed, err := d.restorePolicy(ctx, c)
	if err == nil {
		err = d.Do(ctx, func(api *client.Client) error {
			if c.Phase == schema.Paused {
				return api.ContainerUnpause(ctx, c.NativeID)
			}
			return api.ContainerStart(ctx, c.NativeID, container.StartOptions{})
		})
	}
	return partial(changed, err)
}

// Delete implements [drivers.Driver]. The engine also removes the container's anonymous volumes.
func (d *Driver) Delete(ctx context.Context, sb drivers.Sandbox) error {
	return d.DeleteBy(ctx, sb, func(id string) error {
		return d.Do(ctx, func(api *client.Client) error {
			return api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		})
	})
}

// DeleteBy is Delete, with another request for removing the container.
func (d *Driver) DeleteBy(ctx context.Context, sb drivers.Sandbox, remove func(id string) error) error {
	c, err := d.Find(ctx, sb.Ref)
	if err != nil || c.NativeID == "" {
		return drivers.NoEffect(err)
	}
	if c.Phase != schema.Missing {
		if err := d.unlessIn(ctx, c, remove(c.NativeID), schema.Deleting, schema.Missing); err != nil {
			return err
		}
	}
	return partial(true, errors.Join(d.forgetPolicy(ctx, c.NativeID), d.forgetNotes(ctx, c.Sandbox)))
}

// unlessIn drops a request's error if the container is in one of the goal phases anyway, because
// someone else got there first. Engines and versions give different statuses for that case, so
// unlessIn looks at the container.
func (d *Driver) unlessIn(ctx context.Context, c Container, err error, goals ...schema.Phase) error {
	if answered(err) {
		if now, _ := d.Find(ctx, c.Ref); slices.Contains(goals, now.Phase) {
			return nil
		}
	}
	return err
}
