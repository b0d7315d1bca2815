package moby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/schema"
)

// tidyAt is how many volumes the closed holds take up before they are archived.
const tidyAt = 20

// Tidy implements [drivers.Tidier].
func (d *Driver) Tidy(ctx context.Context) error {
	return errors.Join(d.forgetExpiredNotes(ctx), d.forgetOrphanedPolicies(ctx), d.archiveClosedHolds(ctx))
}

// archiveClosedHolds needs no lock, because it removes a volume only after it has seen another volume
// that says strictly more. A Closed marker replaces an Active or Released one, an archive replaces a
// marker, and a larger archive replaces a smaller one. So two runs that tidy at once never remove the
// last copy of a hold.
func (d *Driver) archiveClosedHolds(ctx context.Context) error {
	recent, err := d.recentMarkers(ctx)
	if err != nil || len(spentMarkers(recent)) < tidyAt {
		return err
	}
	all, err := d.allMarkers(ctx)
	if err != nil {
		return err
	}
	spent := spentMarkers(all)
	// These go first, since a Podman that has run out of locks cannot create an archive.
	superseded, rest := splitSuperseded(spent)
	stuck := d.removeVolumes(ctx, volumeNames(superseded))
	stuckArchive, err := d.writeArchives(ctx, all, rest)
	if err != nil {
		return err
	}
	stuckDrawer, err := d.writeDrawers(ctx, spent)
	if err != nil {
		return err
	}
	return cmp.Or(d.removeVolumes(ctx, volumeNames(rest)), stuck, stuckArchive, stuckDrawer)
}

// spentMarkers returns the single markers that sandhold wrote for holds which are Closed in any copy.
// It sorts them by stage, with Active first and Closed last.
func spentMarkers(markers []Marker) []Marker {
	type hold struct{ name, id string }
	closed := map[hold]bool{}
	for _, r := range Records(markers) {
		if r.State == schema.Closed {
			closed[hold{r.Name, r.ID}] = true
		}
	}
	var spent []Marker
	for _, m := range markers {
		if len(m.Records) != 1 {
			continue
		}
		if r := m.Records[0]; closed[hold{r.Name, r.ID}] && m.Volume == markerName(r) {
			spent = append(spent, m)
		}
	}
	slices.SortStableFunc(spent, func(a, b Marker) int { return cmp.Compare(a.Records[0].State, b.Records[0].State) })
	return spent
}

// splitSuperseded picks out the Active and Released markers whose hold also has a Closed marker for
// the same container.
func splitSuperseded(spent []Marker) (superseded, rest []Marker) {
	closed := map[closedHold]bool{}
	for _, r := range Records(spent) {
		if r.State == schema.Closed {
			closed[closing(r)] = true
		}
	}
	for _, m := range spent {
		if r := m.Records[0]; r.State != schema.Closed && closed[closing(r)] {
			superseded = append(superseded, m)
		} else {
			rest = append(rest, m)
		}
	}
	return superseded, rest
}

// writeArchives merges the spent markers into the existing archives, shelf by shelf. If the engine
// will not remove an outdated archive, that does no harm, and the error is returned as stuck.
func (d *Driver) writeArchives(ctx context.Context, all, spent []Marker) (stuck, err error) {
	parts := map[shelf][]*archive{}
	stored := map[shelf][]string{}
	archived := map[entry]bool{}
	for _, m := range all {
		if a, ok := readArchive(m); ok {
			parts[a.shelf] = append(parts[a.shelf], a)
			stored[a.shelf] = append(stored[a.shelf], m.Volume)
			maps.Copy(archived, a.entries)
		}
	}
	for _, r := range Records(spent) {
		for _, e := range closing(r).entries() {
			if !archived[e] {
				archived[e] = true
				parts[e.shelf] = append(parts[e.shelf], newArchive(e.shelf, e))
			}
		}
	}
	for _, s := range slices.Sorted(maps.Keys(parts)) {
		outdated, err := d.ensureArchives(ctx, stored[s], pack(parts[s]))
		if err != nil {
			return stuck, err
		}
		stuck = cmp.Or(stuck, d.removeVolumes(ctx, outdated))
	}
	return stuck, nil
}

// pack merges the parts into few archives. It never splits a part, so each archive that
// is replaced has one successor with all its content.
func pack(parts []*archive) []*archive {
	slices.SortStableFunc(parts, func(a, b *archive) int { return cmp.Compare(b.size, a.size) })
	var packed []*archive
next:
	for _, part := range parts {
		for _, a := range packed {
			if a.absorb(part) {
				continue next
			}
		}
		packed = append(packed, part)
	}
	return packed
}

// ensureArchives makes sure that each packed archive has a volume. It returns the shelf's other
// volumes, which are now outdated.
func (d *Driver) ensureArchives(ctx context.Context, stored []string, packed []*archive) (outdated []string, err error) {
	for _, a := range packed {
		name, labels := a.volume()
		if stored, err = d.ensureAmong(ctx, stored, name, labels); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// ensureAmong creates the volume unless stored lists it. It returns stored without that volume.
func (d *Driver) ensureAmong(ctx context.Context, stored []string, name string, labels map[string]string) (others []string, err error) {
	if i := slices.Index(stored, name); i >= 0 {
		return slices.Delete(stored, i, i+1), nil
	}
	v, err := d.EnsureVolume(ctx, name, labels)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(v.Labels, labels) {
		return nil, errForeignVolume(name)
	}
	return stored, nil
}

// removeVolumes goes on past a volume that the engine will not remove, such as one in use.
// It sends one request at a time, so that the engine stays free for a hold.
func (d *Driver) removeVolumes(ctx context.Context, names []string) error {
	var refusal error
	for _, name := range names {
		err := d.RemoveVolume(ctx, name)
		if answered(err) {
			refusal = cmp.Or(refusal, fmt.Errorf("cannot remove volume %s: %w", name, err))
		} else if err != nil {
			return err
		}
	}
	return refusal
}

func volumeNames(markers []Marker) []string {
	names := make([]string, len(markers))
	for i, m := range markers {
		names[i] = m.Volume
	}
	return names
}
