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

// guardVolume is an empty volume that an install creates. It tells every sandhold that there
// may be a guard to verify, and it is the root folder of each probe.
const guardVolume = "sandhold-guard"

const probePrefix = "sandhold-probe-"

// looksLikeProbe reports whether a container has a probe's name and, like a probe, no image.
func looksLikeProbe(name, image string) bool {
	return strings.HasPrefix(name, probePrefix) && image == ""
}

var (
	// crunFailure matches crun's error for any failure of our hook. crun discards what the hook printed.
	crunFailure = regexp.MustCompile("error executing hook `[^`]*/sandhold[^/`]*`")
	// crunRefusal matches that error only if the hook exited as it does to refuse a start.
	crunRefusal = regexp.MustCompile(crunFailure.String() + ` \(exit code: 1\)`)
)

// VerifyGuard implements [drivers.Guarder]. It expects the hook to refuse a probe.
func (d *driver) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	root, found, err := d.Volume(ctx, guardVolume)
	if !found {
		return drivers.GuardStatus{Detail: "no guard is installed: there is no volume " + guardVolume}, err
	}
	failure, err := d.probe(ctx, root.Mountpoint, true)
	switch {
	case strings.Contains(failure, errProbe.Error()) || crunRefusal.MatchString(failure):
		return drivers.GuardStatus{Verified: true, Detail: "the OCI hook refused a probe container"}, err
	case failure != "":
		return drivers.GuardStatus{Detail: "the guard did not refuse a probe container (" + failure + ")"}, err
	default:
		return drivers.GuardStatus{Detail: "the guard did not refuse a probe container"}, err
	}
}

// checkOthersPass fails if the hook refuses a container that it should let pass. Under crun,
// VerifyGuard cannot tell a working hook from one that fails for every container.
func (d *driver) checkOthersPass(ctx context.Context) error {
	root, _, err := d.Volume(ctx, guardVolume)
	if err != nil {
		return err
	}
	failure, err := d.probe(ctx, root.Mountpoint, false)
	if crunFailure.MatchString(failure) {
		return errors.New("the hook also refused a container that is not held; to see why, run journalctl -t sandhold")
	}
	return err
}

// probe creates a container that has no program in it, has Podman prepare it, and removes it.
// Preparing a container runs the hooks, and our hook refuses a probe that is annotated. The
// result is the text of Podman's error for the preparation, or "".
func (d *driver) probe(ctx context.Context, root string, annotated bool) (failure string, err error) {
	name := probePrefix + strings.ToLower(rand.Text())
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hookTimeout/5)
		defer cancel()
		if removal := d.remove(ctx, name); !moby.NoSuch("container", removal) {
			err = errors.Join(err, removal)
		}
	}()
	mark := map[string]string{probeKey: name}
	spec := map[string]any{
		"name": name, "rootfs": root, "command": []string{"/nothing"},
		"netns": map[string]string{"nsmode": "none"}, "labels": mark,
	}
	if annotated {
		spec["annotations"] = mark
	}
	if _, err := d.Raw(ctx, http.MethodPost, libpod+"/containers/create", spec, nil); err != nil {
		return "", err
	}
	if _, err := d.Raw(ctx, http.MethodPost, libpod+"/containers/"+name+"/init", nil, nil); err != nil {
		return err.Error(), ctx.Err()
	}
	return "", nil
}
