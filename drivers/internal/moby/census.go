package moby

import (
	"context"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
)

// census finds the containers that run in another container's namespace. No engine lists those. The
// census reads /proc if it can, and otherwise inspects every running container.
type census struct {
	driver *Driver
	// These two fields are filled in when they are first needed.
	processes *processTable
	guestsOf  map[hostedNamespace][]string
}

// hostedNamespace is one namespace, known by the ID of the container that made it.
type hostedNamespace struct {
	host string
	kind namespace
}

// guests returns the IDs of the containers that use a namespace which ends when host stops. An ID may
// turn out to belong to no container, or to a container that has stopped.
func (c *census) guests(ctx context.Context, host Container, ns namespace) ([]string, error) {
	if host.Stopped() || !host.modes.owns(ns) {
		return nil, nil
	}
	if _, local := c.driver.endpoint.Socket(); local {
		if c.processes == nil {
			c.processes = &processTable{root: "/proc"}
		}
		if guests, sure := c.processes.guests(host.NativeID, host.pid, ns); sure {
			return guests, nil
		}
	}
	if c.guestsOf == nil {
		if err := c.askEngine(ctx); err != nil {
			return nil, err
		}
	}
	return c.guestsOf[hostedNamespace{host.NativeID, ns}], nil
}

func (c *census) askEngine(ctx context.Context) error {
	running, err := c.driver.List(ctx, filters.Arg("status", container.StateRunning), filters.Arg("status", container.StatePaused))
	if err != nil {
		return err
	}
	visits, err := mapInParallel(ctx, running, func(ctx context.Context, s Summary) ([]hostedNamespace, error) {
		var visited []hostedNamespace
		for _, ns := range namespaces {
			host, err := c.driver.hostOf(ctx, s.ID, ns)
			if err != nil {
				return nil, err
			}
			if host != s.ID {
				visited = append(visited, hostedNamespace{host, ns})
			}
		}
		return visited, nil
	})
	if err != nil {
		return err
	}
	c.guestsOf = map[hostedNamespace][]string{}
	for i, visited := range visits {
		for _, ns := range visited {
			c.guestsOf[ns] = append(c.guestsOf[ns], running[i].ID)
		}
	}
	return nil
}

// hostOf follows a container's ties, and returns the container that made the namespace.
func (d *Driver) hostOf(ctx context.Context, id string, ns namespace) (string, error) {
	// Ties by name can form a loop.
	for seen := map[string]bool{}; id != "" && !seen[id]; {
		seen[id] = true
		modes, err := d.modes.get(id, func() (namespaceModes, error) {
			c, err := d.Resolve(ctx, id)
			return c.modes, err
		})
		if err != nil && !NoSuch("container", err) {
			return "", err
		}
		other, joins := modes.joined(ns)
		if !joins {
			break
		}
		id, err = d.identify(ctx, other)
		if err != nil {
			return "", err
		}
	}
	return id, nil
}
