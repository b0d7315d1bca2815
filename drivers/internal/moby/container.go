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

// defaultGrace is what both engines give a container that sets no stop timeout. It also
// stands in for an unlimited one, since every stop has a deadline.
const defaultGrace = 10 * time.Second

// Container is a sandbox in full.
type Container struct {
	drivers.Sandbox
	Policy container.RestartPolicy
}

// FromSummary returns the Partial sandbox that an entry of a list describes.
func FromSummary(s container.Summary) drivers.Sandbox {
	sb := describe(s.ID, s.State, s.Labels, s.Image, s.ImageID)
	sb.Detail, sb.Partial = strings.ToLower(s.Status), true
	for _, name := range s.Names {
		// A legacy link adds names of the form /PARENT/ALIAS.
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			sb.Name = name
		}
	}
	return sb
}

func fromDetails(c container.InspectResponse) Container {
	sb := describe(c.ID, c.State.Status, c.Config.Labels, c.Config.Image, c.Image)
	sb.Name = strings.TrimPrefix(c.Name, "/")
	sb.Detail = detail(c.State)
	sb.Storage = storage(c)
	sb.Survives = "keeps files; loses processes"
	if paths := tmpfs(c); len(paths) > 0 {
		sb.Survives += " and the tmpfs at " + strings.Join(paths, ", ")
	}
	sb.Grace = defaultGrace
	if seconds := c.Config.StopTimeout; seconds != nil && *seconds >= 0 {
		sb.Grace = time.Duration(*seconds) * time.Second
	}
	if c.HostConfig.AutoRemove {
		sb.Transient = "it was started with --rm"
	}
	policy := c.HostConfig.RestartPolicy
	if !policy.IsNone() {
		sb.Revival = "restart policy " + string(policy.Name)
	}
	return Container{Sandbox: sb, Policy: policy}
}

// describe fills in what a list and an inspection both tell.
func describe(id, status string, labels map[string]string, image, imageDigest string) drivers.Sandbox {
	sb := drivers.Sandbox{Ref: drivers.Ref{NativeID: id}, Phase: Phase(status), Labels: labels, Owner: owner(labels)}
	// An engine reports "dead" and "removing" only once the processes are gone.
	sb.Idle = sb.Phase == schema.Failed || sb.Phase == schema.Deleting
	sb.Images = slices.Compact(slices.DeleteFunc([]string{image, imageID(imageDigest)}, func(s string) bool { return s == "" }))
	return sb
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

// Detail returns an engine's word for a state, unless its phase says the same.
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

func owner(labels map[string]string) string {
	unit := labels["PODMAN_SYSTEMD_UNIT"]
	switch {
	case labels["openshell.ai/sandbox-id"] != "":
		return "OpenShell"
	case labels["com.docker.swarm.task.id"] != "":
		return "Docker Swarm"
	case labels["io.kubernetes.pod.uid"] != "":
		return "Kubernetes"
	case unit != "" && !strings.HasPrefix(unit, "podman-compose@"): // podman-compose labels all, unit or not.
		return "systemd unit " + unit
	default:
		return ""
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
