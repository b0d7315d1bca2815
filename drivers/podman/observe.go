package podman

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/versions"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/schema"
)

const (
	// libpod is the path of Podman's own API. Through the Docker API, Podman 5 does not tell
	// "stopping" from "running", or "stopped" from "exited".
	libpod = "/v4.0.0/libpod"
	// versionHeader has Podman's version, in every answer of the service.
	versionHeader = "Libpod-Api-Version"
	// stopped is the state of a container that has exited, until Podman decides whether to restart it.
	stopped = "stopped"
	// updatesPolicy is the first version that can change a restart policy.
	updatesPolicy = "5.1"
)

// Observe implements [drivers.Driver].
func (d *driver) Observe(ctx context.Context, _ []string) (drivers.Snapshot, error) {
	unsettled := map[string]bool{}
	snapshot, err := d.Snapshot(ctx, func(ctx context.Context) ([]moby.Summary, error) {
		summaries, err := d.list(ctx)
		for _, summary := range summaries {
			if summary.State == stopped { // Only an inspection tells whether a restart is coming.
				unsettled[summary.ID] = true
			}
		}
		return summaries, err
	})
	if err != nil {
		return drivers.Snapshot{}, err
	}
	for i, sb := range snapshot.Sandboxes {
		if !unsettled[sb.NativeID] && !freshFromUnit(sb) {
			continue
		}
		snapshot.Sandboxes[i], err = d.Inspect(ctx, sb.Ref)
		if err != nil {
			return drivers.Snapshot{}, err
		}
	}
	snapshot.Sandboxes = slices.DeleteFunc(snapshot.Sandboxes, func(sb drivers.Sandbox) bool { return sb.Phase == schema.Missing })
	return snapshot, nil
}

// list returns every container but the guard's probes.
func (d *driver) list(ctx context.Context) ([]moby.Summary, error) {
	var entries []struct {
		ID, Image, ImageID, State string
		Names                     []string
		Labels                    map[string]string
		Created                   time.Time
		StartedAt                 int64
		ExitCode                  int
	}
	if _, err := d.Raw(ctx, http.MethodGet, libpod+"/containers/json?all=true", nil, &entries); err != nil {
		return nil, err
	}
	var summaries []moby.Summary
	for _, e := range entries {
		// Any container can be given a probe's name, but a real probe is never started.
		neverStarted := e.StartedAt <= 0 && moby.Phase(e.State) != schema.Running
		if neverStarted && len(e.Names) == 1 && looksLikeProbe(e.Names[0], e.Image) {
			continue
		}
		summaries = append(summaries, moby.Summary{
			ID: e.ID, Names: e.Names, Image: e.Image, ImageID: e.ImageID, Labels: e.Labels,
			Created: e.Created.Unix(), State: e.State, Status: detail(e.State, e.ExitCode),
		})
	}
	return summaries, nil
}

// Inspect implements [drivers.Driver].
func (d *driver) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	c, err := d.find(ctx, ref)
	return c.Sandbox, err
}

// find inspects a container. Podman 4.3 fails an inspection if the container's process exits
// while Podman reads its cgroup, so find then asks again.
func (d *driver) find(ctx context.Context, ref drivers.Ref) (c moby.Container, err error) {
	for range 3 {
		if c, err = d.findOnce(ctx, ref); err == nil || !strings.Contains(err.Error(), "/cgroup: no such process") {
			break
		}
	}
	return c, err
}

// findOnce inspects a container through the Docker API, and corrects the result with Podman's own API.
func (d *driver) findOnce(ctx context.Context, ref drivers.Ref) (moby.Container, error) {
	c, err := d.Find(ctx, ref)
	if err != nil || c.Phase == schema.Missing {
		return c, err
	}
	var native struct {
		nativeTies
		RestartCount int
		State        struct {
			Status        string
			ExitCode      int
			StartedAt     time.Time
			StoppedByUser bool
		}
	}
	missing := moby.Container{Sandbox: drivers.Sandbox{Ref: ref, Phase: schema.Missing}}
	header, err := d.Raw(ctx, http.MethodGet, libpod+"/containers/"+c.NativeID+"/json", nil, &native)
	if moby.NoSuch("container", err) {
		return missing, nil
	} else if err != nil {
		return moby.Container{}, err
	}

	state := native.State
	c.Phase, c.Detail = moby.Phase(state.Status), detail(state.Status, state.ExitCode)
	c.Idle = c.Phase == schema.Deleting
	if state.StartedAt.IsZero() && freshFromUnit(c.Sandbox) {
		return missing, nil
	}
	// If the restart policy was switched off just now, one more restart may be under way.
	if state.Status == stopped && !state.StoppedByUser && (c.Revival != "" || native.RestartCount > 0) {
		c.Phase, c.Detail = schema.Starting, fmt.Sprintf("restarting after exit status %d", state.ExitCode)
	}
	c.Completed = c.Phase == schema.Suspended && state.ExitCode == 0 && !state.StartedAt.IsZero()
	c.Ties = native.complete(c.Ties)
	warnOfUnit(&c.Sandbox)
	if version := header.Get(versionHeader); c.Revival != "" && versions.LessThan(version, updatesPolicy) {
		if !c.Policy.IsOnFailure() { // A stop ends an on-failure policy, and nothing applies it at boot.
			c.Warnings = append(c.Warnings, fmt.Sprintf(
				"Podman %s cannot switch off this container's %s, so podman-restart.service may start the container at boot", version, c.Revival))
		}
		c.Revival = ""
	}
	return c, nil
}

func detail(state string, exitCode int) string {
	if state == "exited" || state == stopped {
		return fmt.Sprintf("exited with status %d", exitCode)
	}
	return moby.Detail(state)
}
