package podman

import (
	"context"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

// Links implements [drivers.Linker].
func (d *driver) Links(ctx context.Context, of []drivers.Sandbox) ([]drivers.Link, error) {
	return d.LinksBy(ctx, of, d.find)
}

// Needs implements [drivers.NeedLister].
func (d *driver) Needs(ctx context.Context, of []drivers.Sandbox) ([]drivers.Link, error) {
	return d.NeedsBy(ctx, of, d.find)
}

// nativeTies are the facts about a container's ties that only Podman's own API reports.
type nativeTies struct {
	// Dependencies are the IDs of the containers that Podman starts along with this container.
	Dependencies []string
	Pod          string
	HostConfig   struct{ UTSMode, UsernsMode, CgroupMode string }
}

// complete returns one tie for each dependency. The known ties, which come from the Docker
// API, tell which flag caused a dependency.
func (n nativeTies) complete(known []moby.Tie) []moby.Tie {
	known = slices.Concat(known,
		moby.NamespaceTie("--uts", n.HostConfig.UTSMode),
		moby.NamespaceTie("--userns", n.HostConfig.UsernsMode),
		moby.NamespaceTie("--cgroupns", n.HostConfig.CgroupMode))
	var ties []moby.Tie
	for _, id := range slices.Sorted(slices.Values(n.Dependencies)) {
		tie := moby.Tie{To: id, Cause: "--requires", Starts: true}
		shared := slices.IndexFunc(known, func(t moby.Tie) bool { return t.To == id })
		switch {
		case shared >= 0 && n.Pod != "":
			tie.Cause = "--pod"
		case shared >= 0:
			tie.Cause = known[shared].Cause
		}
		ties = append(ties, tie)
	}
	return ties
}
