package moby

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// defaultGrace is what both engines give a container that sets no stop timeout. It also replaces an
// unlimited timeout, since every stop needs a deadline.
const defaultGrace = 10 * time.Second

// Container is a sandbox, with the extra facts that Docker and Podman have.
type Container struct {
	drivers.Sandbox
	// Policy and Ties are set only by an inspection, not by a list.
	Policy container.RestartPolicy
	Ties   []Tie

	imageID string
	// ownLabels leaves out the labels inherited from the image, if those could matter. See readLabels.
	ownLabels map[string]string
	// unstartedSince is when the container was created. It is zero once the container has been started.
	unstartedSince time.Time
	// pid is the ID of the container's first process on the engine's machine.
	pid   int
	modes namespaceModes
}

// FromSummary returns the Partial container that an entry of a list describes.
func FromSummary(s Summary) Container {
	c := describe(s.ID, s.State, s.Labels, s.Image, s.ImageID, time.Unix(s.Created, 0))
	c.Detail, c.Partial = strings.ToLower(s.Status), true
	for _, name := range s.Names {
		// A legacy link adds names of the form /PARENT/ALIAS.
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			c.Name = name
		}
	}
	return c
}

func fromDetails(details container.InspectResponse) Container {
	created, _ := time.Parse(time.RFC3339Nano, details.Created) // An unreadable time counts as long ago.
	state, config, host := details.State, details.Config, details.HostConfig
	c := describe(details.ID, state.Status, config.Labels, config.Image, details.Image, created)
	c.Name = strings.TrimPrefix(details.Name, "/")
	c.Detail = detail(state)
	c.Health = health(state)
	c.Completed = state.Status == container.StateExited && state.ExitCode == 0
	if c.Phase == schema.Suspended {
		c.StoppedAt = stoppedAt(state)
	}
	if c.Phase == schema.Running {
		started, _ := time.Parse(time.RFC3339Nano, state.StartedAt) // An unreadable time is zero, which means unknown.
		c.StartedAt = started.UTC()
	}
	c.Storage = storage(details)
	c.Survives = "keeps files; loses processes"
	if paths := tmpfs(details); len(paths) > 0 {
		c.Survives += " and the tmpfs at " + strings.Join(paths, ", ")
	}
	c.Grace = defaultGrace
	if seconds := config.StopTimeout; seconds != nil && *seconds >= 0 {
		c.Grace = time.Duration(*seconds) * time.Second
	}
	if host.AutoRemove {
		c.Transient = "it was started with --rm"
	}
	c.Policy, c.Revival = host.RestartPolicy, revival(host.RestartPolicy)
	c.pid, c.modes, c.Ties = state.Pid, modesOf(host), tiesOf(host)
	return c
}

// describe fills in what a list and an inspection both tell.
func describe(id, status string, labels map[string]string, image, imageDigest string, created time.Time) Container {
	c := Container{imageID: imageID(imageDigest)}
	c.NativeID, c.Phase, c.Labels = id, Phase(status), labels
	// An engine reports "dead" and "removing" only once the processes are gone.
	c.Idle = c.Phase == schema.Failed || c.Phase == schema.Deleting
	c.Images = slices.Compact(slices.DeleteFunc([]string{image, c.imageID}, func(s string) bool { return s == "" }))
	if created.Unix() > 0 {
		c.Created = created.Truncate(time.Second).UTC() // A list gives only whole seconds.
	}
	if status == container.StateCreated {
		c.unstartedSince = created
	}
	return c
}

// stoppedAt is zero unless the engine saw the last run end. After a power loss Podman has not seen
// that, and still reports the end of the run before.
func stoppedAt(state *container.State) time.Time {
	started, _ := time.Parse(time.RFC3339Nano, state.StartedAt)
	finished, _ := time.Parse(time.RFC3339Nano, state.FinishedAt)
	if started.IsZero() || finished.Before(started) {
		return time.Time{}
	}
	return finished.UTC()
}

// Phase translates an engine's word for a container's state.
func Phase(status string) schema.Phase {
	switch status {
	case "running":
		return schema.Running
	case "restarting":
		return schema.Starting
	case "stopping":
		return schema.Stopping
	case "paused":
		return schema.Paused
	case "created", "exited", "configured", "initialized", "stopped":
		return schema.Suspended
	case "dead":
		return schema.Failed
	case "removing":
		return schema.Deleting
	default:
		return schema.Unknown
	}
}

// Detail returns the engine's word for a container's state, or "" if the phase is the same word.
func Detail(status string) string {
	if strings.EqualFold(status, Phase(status).String()) {
		return ""
	}
	return status
}

func detail(state *container.State) string {
	switch {
	case state.Status == container.StateRestarting:
		return fmt.Sprintf("restarting after exit status %d", state.ExitCode)
	case state.Status != container.StateExited:
		return Detail(state.Status)
	case state.OOMKilled:
		return "killed for lack of memory"
	default:
		return fmt.Sprintf("exited with status %d", state.ExitCode)
	}
}

func storage(c container.InspectResponse) []string {
	var places []string
	for _, m := range c.Mounts {
		switch m.Type {
		case mount.TypeVolume:
			places = append(places, fmt.Sprintf("%s: volume %s in %s", m.Destination, m.Name, cmp.Or(m.Source, m.Driver)))
		case mount.TypeBind:
			places = append(places, fmt.Sprintf("%s: bind mount of %s", m.Destination, m.Source))
		default:
		}
	}
	slices.Sort(places)
	layer := "/: the container's writable layer"
	if dir := c.GraphDriver.Data["UpperDir"]; dir != "" {
		layer += " in " + dir
	}
	return slices.Insert(places, 0, layer)
}

func tmpfs(c container.InspectResponse) []string {
	paths := slices.Collect(maps.Keys(c.HostConfig.Tmpfs))
	for _, m := range c.Mounts {
		if m.Type == mount.TypeTmpfs {
			paths = append(paths, m.Destination)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
