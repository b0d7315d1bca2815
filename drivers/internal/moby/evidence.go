package moby

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/exhibit"
	"github.com/sandhold/sandhold/internal/base/text"
)

// Stakes implements [drivers.Witness].
func (d *Driver) Stakes() drivers.Stakes {
	return drivers.Stakes{Saves: exhibit.ProcessList, Loses: "memory, open connections and files on a tmpfs"}
}

// ProcessList does the work of [drivers.Witness.Perishable]. If the engine is on this machine it reads
// /proc, because the engine's own listing starts a program and would often finish only after the kill.
// Otherwise it asks the engine to run ps with psArguments.
func (d *Driver) ProcessList(sb drivers.Sandbox, psArguments ...string) []drivers.Exhibit {
	return []drivers.Exhibit{exhibit.Processes(func(ctx context.Context) (table exhibit.Table, err error) {
		details, err := d.details(ctx, sb)
		if err != nil || details.State.Pid == 0 {
			return table, err
		}
		if pids, local := cgroupMembers(details.ID, details.State.Pid); local {
			table = exhibit.FromProc(pids)
		} else {
			table, err = d.top(ctx, sb, psArguments)
		}
		table.Environment = details.Config.Env
		return table, err
	})}
}

func (d *Driver) details(ctx context.Context, sb drivers.Sandbox) (container.InspectResponse, error) {
	details, err := Call(ctx, d, func(c *client.Client) (container.InspectResponse, error) { return c.ContainerInspect(ctx, sb.NativeID) })
	if err == nil && (details.ContainerJSONBase == nil || details.State == nil || details.Config == nil) {
		err = fmt.Errorf("%s gave an incomplete description of container %s", d.product.Name, sb.Name)
	}
	return details, err
}

// top expects the command in the last column.
func (d *Driver) top(ctx context.Context, sb drivers.Sandbox, psArguments []string) (table exhibit.Table, err error) {
	top, err := Call(ctx, d, func(c *client.Client) (container.TopResponse, error) {
		return c.ContainerTop(ctx, sb.NativeID, psArguments)
	})
	if err != nil || len(top.Titles) == 0 {
		return table, err
	}
	last := len(top.Titles) - 1
	table.Titles = top.Titles[:last]
	for _, cells := range top.Processes {
		if len(cells) > last {
			table.Rows = append(table.Rows, exhibit.Row{Cells: cells[:last], Command: cells[last:]})
		}
	}
	return table, nil
}

// Lasting implements [drivers.Witness].
func (d *Driver) Lasting(sb drivers.Sandbox) []drivers.Exhibit {
	log := exhibit.Log
	log.Open = func(ctx context.Context) (io.ReadCloser, error) { return d.openLog(ctx, sb) }
	return []drivers.Exhibit{
		exhibit.JSON(exhibit.Description, func(ctx context.Context) (json.RawMessage, error) {
			return Call(ctx, d, func(c *client.Client) (json.RawMessage, error) {
				_, raw, err := c.ContainerInspectWithRaw(ctx, sb.NativeID, false)
				return raw, err
			})
		}),
		exhibit.JSON(exhibit.Images, func(ctx context.Context) ([]imageDigests, error) { return d.digests(ctx, sb) }),
		log,
		exhibit.Bytes(exhibit.Changes, func(ctx context.Context) ([]byte, error) { return d.changes(ctx, sb) }),
	}
}

type imageDigests struct {
	Image       string   `json:"image"`
	ImageID     string   `json:"imageID"`
	RepoDigests []string `json:"repoDigests,omitempty"`
}

func (d *Driver) digests(ctx context.Context, sb drivers.Sandbox) ([]imageDigests, error) {
	details, err := d.details(ctx, sb)
	if err != nil {
		return nil, err
	}
	found, err := Call(ctx, d, func(c *client.Client) (image.InspectResponse, error) { return c.ImageInspect(ctx, details.Image) })
	if err != nil && !NoSuch("image", err) {
		return nil, err
	}
	return []imageDigests{{details.Config.Image, imageID(details.Image), found.RepoDigests}}, nil
}

// openLog joins stdout and stderr, which the engine sends in frames unless the container has a terminal.
func (d *Driver) openLog(ctx context.Context, sb drivers.Sandbox) (io.ReadCloser, error) {
	details, err := d.details(ctx, sb)
	if err != nil {
		return nil, err
	}
	options := container.LogsOptions{ShowStdout: true, ShowStderr: true, Timestamps: true, Tail: strconv.Itoa(drivers.LogLines)}
	frames, err := Call(ctx, d, func(c *client.Client) (io.ReadCloser, error) { return c.ContainerLogs(ctx, sb.NativeID, options) })
	if err != nil || details.Config.Tty {
		return frames, err
	}
	lines, joined := io.Pipe()
	go func() {
		defer frames.Close()
		_, err := stdcopy.StdCopy(joined, joined, frames)
		joined.CloseWithError(err)
	}()
	return lines, nil
}

// changes lists paths as docker diff does.
func (d *Driver) changes(ctx context.Context, sb drivers.Sandbox) ([]byte, error) {
	changes, err := Call(ctx, d, func(c *client.Client) ([]container.FilesystemChange, error) { return c.ContainerDiff(ctx, sb.NativeID) })
	var list bytes.Buffer
	for _, change := range changes {
		fmt.Fprintln(&list, change.Kind, text.Escape(change.Path))
	}
	return list.Bytes(), err
}
