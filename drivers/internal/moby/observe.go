package moby

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

var fullID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Observe implements [drivers.Driver].
func (d *Driver) Observe(ctx context.Context, _ []string) (drivers.Snapshot, error) {
	return d.Snapshot(ctx, func(ctx context.Context) ([]Summary, error) { return d.List(ctx) })
}

// Snapshot lists the markers and the notes, and at the same time calls list for the containers.
func (d *Driver) Snapshot(ctx context.Context, list func(context.Context) ([]Summary, error)) (drivers.Snapshot, error) {
	if _, err := d.client(ctx); err != nil { // One ping here saves each of the three lists its own.
		return drivers.Snapshot{}, err
	}
	var snapshot drivers.Snapshot
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		summaries, err := list(ctx)
		if err != nil {
			return err
		}
		snapshot.Sandboxes, err = d.readListing(ctx, summaries)
		return err
	})
	group.Go(func() error {
		markers, err := d.allMarkers(ctx)
		if err == nil {
			snapshot.Markers, err = d.recordsWithDetails(ctx, markers)
		}
		return err
	})
	group.Go(func() (err error) {
		snapshot.Notes, err = d.listNotes(ctx, notePrefix)
		return err
	})
	if err := group.Wait(); err != nil {
		return drivers.Snapshot{}, err
	}
	return snapshot, nil
}

// readListing describes all containers of the engine, and notes which services are jobs.
func (d *Driver) readListing(ctx context.Context, summaries []Summary) ([]drivers.Sandbox, error) {
	sandboxes := make([]drivers.Sandbox, len(summaries))
	jobs := composeJobs{}
	for i, summary := range summaries {
		c := FromSummary(summary)
		if err := d.readLabels(ctx, &c); err != nil {
			return nil, err
		}
		sandboxes[i] = c.Sandbox
		jobs.learnFrom(c)
	}
	for i := range sandboxes {
		jobs.exempt(&sandboxes[i])
	}
	d.jobs.Store(&jobs)
	return sandboxes, nil
}

// Inspect implements [drivers.Driver].
func (d *Driver) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	c, err := d.Find(ctx, ref)
	return c.Sandbox, err
}

// Find is like Inspect, but returns a [Container].
func (d *Driver) Find(ctx context.Context, ref drivers.Ref) (Container, error) {
	missing := Container{Sandbox: drivers.Sandbox{Ref: ref, Phase: schema.Missing}}
	id := ref.NativeID
	if id == "" {
		// Asked for "db", the engine would also try IDs that start with it.
		named, err := d.List(ctx, filters.Arg("name", "^/?"+regexp.QuoteMeta(ref.Name)+"$"))
		if err != nil {
			return Container{}, err
		}
		for _, summary := range named {
			if FromSummary(summary).Name == ref.Name {
				id = summary.ID
			}
		}
		if id == "" {
			return missing, nil
		}
	}
	if !fullID.MatchString(id) {
		return Container{}, drivers.NoEffect(fmt.Errorf("%q is not a container's full ID", id))
	}
	c, err := d.Resolve(ctx, id)
	if NoSuch("container", err) || err == nil && c.NativeID != id {
		return missing, nil
	}
	if err != nil {
		return Container{}, err
	}
	if err := d.readLabels(ctx, &c); err != nil {
		return Container{}, err
	}
	if jobs := d.jobs.Load(); jobs != nil {
		jobs.exempt(&c.Sandbox)
	}
	return c, nil
}

// Resolve returns the container that the engine finds for a name, an ID or a prefix of an ID. Unlike
// Find, it does not work out an owner or a project from the labels.
func (d *Driver) Resolve(ctx context.Context, given string) (Container, error) {
	details, err := Call(ctx, d, func(c *client.Client) (container.InspectResponse, error) {
		return c.ContainerInspect(ctx, given)
	})
	if err != nil {
		return Container{}, err
	}
	if details.ContainerJSONBase == nil || details.State == nil || details.Config == nil || details.HostConfig == nil {
		return Container{}, fmt.Errorf("%s gave an incomplete description of container %s", d.product.Name, given)
	}
	return fromDetails(details), nil
}

// ResolveImage implements [drivers.ImageResolver].
func (d *Driver) ResolveImage(ctx context.Context, name string) (string, error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return "", nil // No image can have this name, and in a URL it could lead to another route.
	}
	found, err := Call(ctx, d, func(c *client.Client) (image.InspectResponse, error) { return c.ImageInspect(ctx, name) })
	switch {
	case NoSuch("image", err):
		return "", nil
	case err != nil:
		return "", err
	}
	return imageID(found.ID), nil
}

// imageID adds the algorithm, which Podman leaves out in places.
func imageID(id string) string {
	if id == "" || strings.Contains(id, ":") {
		return id
	}
	return "sha256:" + id
}
