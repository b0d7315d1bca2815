package moby

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
)

// EnsureVolume creates a volume unless one with that name exists. An existing volume keeps its labels,
// so the caller must check the labels of the result.
func (d *Driver) EnsureVolume(ctx context.Context, name string, labels map[string]string) (volume.Volume, error) {
	v, err := Call(ctx, d, func(c *client.Client) (volume.Volume, error) {
		return c.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: labels})
	})
	if err != nil {
		// If two clients create the volume at once, Podman fails the second.
		if v, found, _ := d.Volume(ctx, name); found {
			return v, nil
		}
	}
	return v, err
}

// Volume looks a volume up by its exact name.
func (d *Driver) Volume(ctx context.Context, name string) (v volume.Volume, found bool, err error) {
	v, err = Call(ctx, d, func(c *client.Client) (volume.Volume, error) { return c.VolumeInspect(ctx, name) })
	if NoSuch("volume", err) {
		return v, false, nil
	}
	return v, err == nil && v.Name == name, err // Podman also answers to a prefix.
}

// listVolumes takes only one filter. Given two, Podman 4 matches either and Docker requires both.
func (d *Driver) listVolumes(ctx context.Context, by filters.KeyValuePair) ([]*volume.Volume, error) {
	list, err := Call(ctx, d, func(c *client.Client) (volume.ListResponse, error) {
		return c.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(by)})
	})
	return list.Volumes, err
}

// RemoveVolume succeeds if the volume is already gone.
func (d *Driver) RemoveVolume(ctx context.Context, name string) error {
	err := d.Do(ctx, func(c *client.Client) error { return c.VolumeRemove(ctx, name, false) })
	if NoSuch("volume", err) {
		return nil
	}
	if answered(err) {
		// If two clients remove the volume at once, Podman gives the second an internal error.
		if _, found, unsure := d.Volume(ctx, name); !found && unsure == nil {
			return nil
		}
	}
	return err
}

var errForeign = drivers.NoEffect(errors.New("exists with labels that sandhold did not write; remove it and try again"))

func errForeignVolume(name string) error {
	return fmt.Errorf("volume %s %w", name, errForeign)
}
