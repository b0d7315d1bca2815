package moby

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// A single marker has its hold's details in a label. An archive has no details, because guards read
// archives and archives only ever grow. The details of archived holds go to drawers instead: a few
// volumes of limited size that are not markers. Like an archive, a drawer's volume is named after its
// content and never changes.
const (
	detailsLabel = "io.github.sandhold.details"
	drawerPrefix = "sandhold-details-"
	// drawerBytes is small, since every read of a container's marker fetches its drawer.
	drawerBytes = 32 << 10
	drawers     = 8
)

// drawer returns the name prefix of the volumes that have the details for this shelf.
func (s shelf) drawer() string {
	number, _ := strconv.Atoi(string(s)) // An invalid shelf has no details, so any drawer will do.
	return fmt.Sprintf("%s%d-", drawerPrefix, number%drawers)
}

func (d *Driver) listDrawers(ctx context.Context) ([]*volume.Volume, error) {
	return d.listVolumes(ctx, filters.Arg("name", drawerPrefix))
}

// inDrawer returns the sorted names of the drawer volumes that have the prefix, and the details in
// each.
func inDrawer(volumes []*volume.Volume, prefix string) (names, details []string) {
	byName := func(a, b *volume.Volume) int { return cmp.Compare(a.Name, b.Name) }
	for _, v := range slices.SortedFunc(slices.Values(volumes), byName) {
		if text, ours := v.Labels[detailsLabel]; ours && strings.HasPrefix(v.Name, prefix) {
			names, details = append(names, v.Name), append(details, text)
		}
	}
	return names, details
}

// recordsWithDetails returns what the markers store. The drawers are read after the
// markers, since details are put in a drawer before their marker is removed.
func (d *Driver) recordsWithDetails(ctx context.Context, markers []Marker) ([]schema.Record, error) {
	if !slices.ContainsFunc(markers, func(m Marker) bool { return strings.HasPrefix(m.Volume, archivePrefix) }) {
		return Records(markers), nil
	}
	volumes, err := d.listDrawers(ctx)
	_, details := inDrawer(volumes, drawerPrefix)
	return drivers.AddDetails(Records(markers), details...), err
}

// writeDrawers adds the details of the spent markers to their drawers, and drops the oldest details to
// make room. If the engine refuses to write a drawer, that error is returned as stuck and only those
// details are lost. Tidying must go on, because a Podman that is full cannot store a new hold until
// the markers are removed.
func (d *Driver) writeDrawers(ctx context.Context, spent []Marker) (stuck, err error) {
	volumes, err := d.listDrawers(ctx)
	if err != nil {
		return nil, err
	}
	arriving := map[string][]schema.Record{}
	for _, r := range Records(spent) {
		drawer := shelfOf(r.Name).drawer()
		r.State = schema.Closed // The marker is spent, so another copy of this hold is Closed.
		arriving[drawer] = append(arriving[drawer], r)
	}
	for _, drawer := range slices.Sorted(maps.Keys(arriving)) {
		stored, details := inDrawer(volumes, drawer)
		text := drivers.EncodeDetails(drivers.DetailsLimit{Total: drawerBytes}, append(drivers.DecodeDetails(details...), arriving[drawer]...)...)
		if text == "" {
			continue
		}
		sum := sha256.Sum256([]byte(text))
		outdated, err := d.ensureAmong(ctx, stored, fmt.Sprintf("%s%x", drawer, sum[:16]), map[string]string{detailsLabel: text})
		if err != nil && !answered(err) && !errors.Is(err, errForeign) {
			return stuck, err
		}
		stuck = cmp.Or(stuck, err, d.removeVolumes(ctx, outdated))
	}
	return stuck, nil
}
