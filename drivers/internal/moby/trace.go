package moby

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/filters"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/local"
)

var _ interface {
	drivers.Detector
	drivers.Tracer
} = (*Driver)(nil)

// Detect implements [drivers.Detector].
func (d *Driver) Detect(ctx context.Context) error {
	if socket, isLocal := d.endpoint.Socket(); isLocal {
		if err := local.CheckSocket(socket, strings.ToLower(d.product.Name)); err != nil {
			return err
		}
	}
	_, err := d.client(ctx)
	return err
}

// Trace implements [drivers.Tracer].
func (d *Driver) Trace(ctx context.Context, clue drivers.Clue, _ []string) ([]drivers.Ref, error) {
	switch _, isLocal := d.endpoint.Socket(); {
	case clue.ContainerID != "":
		return d.withID(ctx, clue.ContainerID)
	case clue.PID != 0 && isLocal:
		return d.withProcess(ctx, clue.PID)
	}
	return nil, nil
}

// withID uses a list, because an inspection would prefer a container whose name is those digits.
func (d *Driver) withID(ctx context.Context, prefix string) (found []drivers.Ref, _ error) {
	summaries, err := d.List(ctx, filters.Arg("id", prefix))
	for _, summary := range summaries {
		if strings.HasPrefix(summary.ID, prefix) { // Some versions look for it anywhere in an ID.
			found = append(found, FromSummary(summary).Ref)
		}
	}
	return found, err
}

// withProcess returns the container whose first process shares a cgroup with the given process. A
// cgroup's name is not proof enough, since one container can name a cgroup after another.
func (d *Driver) withProcess(ctx context.Context, pid int) (found []drivers.Ref, _ error) {
	around, tried := local.Containers(pid), map[string]bool{}
	for _, cgroup := range around {
		id := cgroup.ContainerID
		if tried[id] {
			continue
		}
		tried[id] = true
		c, err := d.Resolve(ctx, id)
		if NoSuch("container", err) {
			continue
		} else if err != nil {
			return nil, err
		}
		shared := func(own local.Cgroup) bool { return own.ContainerID == c.NativeID && slices.Contains(around, own) }
		if c.NativeID == id && slices.ContainsFunc(local.Containers(c.pid), shared) {
			found = append(found, c.Ref)
		}
	}
	return found, nil
}
