package podman

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

// guardVolume tells any client that a guard is worth probing for, and is the empty root
// of the container that probes.
const guardVolume = "sandhold-guard"

const probePrefix = "sandhold-probe-"

// looksLikeProbe reports whether a container is named like a probe and, like one, has no image.
func looksLikeProbe(name, image string) bool {
	return strings.HasPrefix(name, probePrefix) && image == ""
}

// crunRefusal is all that crun says of a failed hook: it drops what the hook printed.
var crunRefusal = regexp.MustCompile("error executing hook `[^`]*/sandhold[^/`]*` \\(exit code: 1\\)")

// VerifyGuard implements [drivers.Guarder]. It has Podman prepare a container that holds
// no program, which runs the hooks, and expects the guard to refuse it.
func (d *driver) VerifyGuard(ctx context.Context) (status drivers.GuardStatus, err error) {
	root, found, err := d.Volume(ctx, guardVolume)
	if !found {
		return drivers.GuardStatus{Detail: "no guard is installed: there is no volume " + guardVolume}, err
	}
	name := probePrefix + strings.ToLower(rand.Text())
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hookTimeout/5)
		defer cancel()
		if removal := d.remove(ctx, name); !moby.NoSuch("container", removal) {
			err = errors.Join(err, removal)
		}
	}()
	mark := map[string]string{probeKey: name}
	if _, err := d.Raw(ctx, http.MethodPost, libpod+"/containers/create", map[string]any{
		"name": name, "rootfs": root.Mountpoint, "command": []string{"/nothing"},
		"netns": map[string]string{"nsmode": "none"}, "labels": mark, "annotations": mark,
	}, nil); err != nil {
		return drivers.GuardStatus{}, err
	}

	_, refusal := d.Raw(ctx, http.MethodPost, libpod+"/containers/"+name+"/init", nil, nil)
	switch {
	case refusal != nil && (strings.Contains(refusal.Error(), errProbe.Error()) || crunRefusal.MatchString(refusal.Error())):
		return drivers.GuardStatus{Verified: true, Detail: "the OCI hook refused a probe container"}, nil
	case refusal != nil:
		return drivers.GuardStatus{Detail: "the guard did not refuse a probe container (" + refusal.Error() + ")"}, ctx.Err()
	default:
		return drivers.GuardStatus{Detail: "the guard did not refuse a probe container"}, nil
	}
}
