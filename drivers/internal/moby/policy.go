package moby

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
)

// A container's restart policy is saved in the label of a volume. The saved policy counts only while
// the container has no policy of its own, and sandhold replaces or removes the volume only while the
// container has one. So the policy is not lost if sandhold is killed between two requests.
const (
	policyPrefix = "sandhold-restart-"
	policyLabel  = "io.github.sandhold.restart-policy"
)

const revivalPrefix = "restart policy "

// revival spells a policy as --restart does, in full, so that policyOf can read it back.
func revival(policy container.RestartPolicy) string {
	switch {
	case policy.IsNone():
		return ""
	case policy.MaximumRetryCount > 0:
		return fmt.Sprintf("%s%s:%d", revivalPrefix, policy.Name, policy.MaximumRetryCount)
	default:
		return revivalPrefix + string(policy.Name)
	}
}

func policyOf(text string) (container.RestartPolicy, error) {
	name, retries, _ := strings.Cut(strings.TrimPrefix(text, revivalPrefix), ":")
	policy := container.RestartPolicy{Name: container.RestartPolicyMode(name)}
	policy.MaximumRetryCount, _ = strconv.Atoi(retries) // The comparison finds a bad number.
	if revival(policy) != text || container.ValidateRestartPolicy(policy) != nil {
		return policy, fmt.Errorf("%q is not a restart policy", text)
	}
	return policy, nil
}

// SaveRevival implements [drivers.Rearmer]. Pruning the volumes loses a saved policy.
func (d *Driver) SaveRevival(ctx context.Context, sb drivers.Sandbox, revival string) (lost bool, err error) {
	policy, err := policyOf(revival)
	if err != nil || sb.Revival != "" {
		return false, drivers.NoEffect(err)
	}
	_, found, err := d.Volume(ctx, policyPrefix+sb.NativeID)
	if err != nil || found {
		return false, drivers.NoEffect(err)
	}
	return true, d.savePolicy(ctx, Container{Sandbox: sb, Policy: policy})
}

// DisarmRevival implements [drivers.Disarmer].
func (d *Driver) DisarmRevival(ctx context.Context, sb drivers.Sandbox) error {
	c, err := d.Find(ctx, sb.Ref)
	if err != nil || c.Policy.IsNone() {
		return drivers.NoEffect(err)
	}
	if err := d.savePolicy(ctx, c); err != nil {
		return err
	}
	return partial(true, d.setPolicy(ctx, c, container.RestartPolicy{Name: container.RestartPolicyDisabled}))
}

// DisarmDisposal implements [drivers.Disarmer]. No container has a Disposal: --rm cannot
// be switched off, and makes it Transient.
func (d *Driver) DisarmDisposal(context.Context, drivers.Sandbox) error { return nil }

func (d *Driver) savePolicy(ctx context.Context, c Container) error {
	text, err := json.Marshal(c.Policy)
	if err != nil {
		return err
	}
	name, labels := policyPrefix+c.NativeID, map[string]string{policyLabel: string(text)}
	v, err := d.EnsureVolume(ctx, name, labels)
	switch saved, ours := v.Labels[policyLabel]; {
	case err != nil || saved == string(text):
		return err
	case !ours:
		return errForeignVolume(name)
	}
	if err := d.RemoveVolume(ctx, name); err != nil {
		return err
	}
	_, err = d.EnsureVolume(ctx, name, labels)
	return partial(true, err)
}

// restorePolicy gives the container its saved policy, unless the container already has a policy.
// Either way it removes the saved one.
func (d *Driver) restorePolicy(ctx context.Context, c Container) (changed bool, err error) {
	v, found, err := d.Volume(ctx, policyPrefix+c.NativeID)
	saved, ours := v.Labels[policyLabel]
	if !found || !ours {
		return false, drivers.NoEffect(err)
	}
	if c.Policy.IsNone() {
		var policy container.RestartPolicy
		if err := json.Unmarshal([]byte(saved), &policy); err != nil {
			return false, drivers.NoEffect(fmt.Errorf("the restart policy in volume %s cannot be read: %w; remove the volume", v.Name, err))
		}
		if err := d.setPolicy(ctx, c, policy); err != nil {
			return false, err
		}
	}
	return true, d.RemoveVolume(ctx, v.Name)
}

// forgetPolicy removes what was saved for a container that is gone.
func (d *Driver) forgetPolicy(ctx context.Context, id string) error {
	v, found, err := d.Volume(ctx, policyPrefix+id)
	if _, ours := v.Labels[policyLabel]; !found || !ours {
		return err
	}
	return d.RemoveVolume(ctx, v.Name)
}

// forgetOrphanedPolicies removes what was saved for containers that another client removed.
func (d *Driver) forgetOrphanedPolicies(ctx context.Context) error {
	saved, err := d.listVolumes(ctx, filters.Arg("label", policyLabel))
	if err != nil || len(saved) == 0 {
		return err
	}
	containers, err := d.List(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, c := range containers {
		listed[c.ID] = true
	}
	var orphans []string
	for _, v := range saved {
		id, ours := strings.CutPrefix(v.Name, policyPrefix)
		if !ours || !fullID.MatchString(id) || listed[id] {
			continue
		}
		// A list may leave out a container that the engine fails to describe.
		if _, err := d.Resolve(ctx, id); NoSuch("container", err) {
			orphans = append(orphans, v.Name)
		}
	}
	return d.removeVolumes(ctx, orphans)
}

// setPolicy retries for a short while. When a container crashes, the engine takes it for running for
// an instant longer, and an update fails during that instant.
func (d *Driver) setPolicy(ctx context.Context, c Container, policy container.RestartPolicy) error {
	_, err := backoff.Retry(ctx, func() (container.UpdateResponse, error) {
		response, err := Call(ctx, d, func(api *client.Client) (container.UpdateResponse, error) {
			return api.ContainerUpdate(ctx, c.NativeID, container.UpdateConfig{RestartPolicy: policy})
		})
		if runtimeRefusedUpdate(err) {
			return response, err
		}
		return response, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxTries(20))
	return err
}

// runtimeRefusedUpdate recognizes Docker's and Podman's messages for the failure that setPolicy
// retries.
func runtimeRefusedUpdate(err error) bool {
	return errdefs.IsInternal(err) &&
		(strings.Contains(err.Error(), "Cannot update container") || strings.Contains(err.Error(), "updating container: "))
}
