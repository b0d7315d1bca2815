package moby

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	markerPrefix = "sandhold-hold-"
	// MarkerLabel has the record. The next two labels name its container, even if the record is
	// unreadable.
	MarkerLabel = "io.github.sandhold.marker"
	nameLabel   = "io.github.sandhold.name"
	idLabel     = "io.github.sandhold.container"
	// imageLabel has the record's Image, for which the marker's format has no place.
	imageLabel = "io.github.sandhold.image"
)

// Marker is one volume that stores records.
type Marker struct {
	Volume  string
	Labels  map[string]string
	Records []schema.Record
}

// Records returns what the markers store.
func Records(markers []Marker) []schema.Record {
	var records []schema.Record
	for _, m := range markers {
		records = append(records, m.Records...)
	}
	return records
}

// Markers implements [drivers.Driver]. It returns every record that is not archived, not only those of
// sb. A hold that binds sb by its ID may have been released under another name and another ID.
func (d *Driver) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	recent, err := d.recentMarkers(ctx)
	if err != nil {
		return nil, err
	}
	records := Records(recent)
	names := []string{sb.Name}
	for _, r := range records {
		if r.NativeID != "" && r.NativeID == sb.NativeID {
			names = append(names, r.Name)
		}
	}
	// The archives are read second, since a record is archived before its marker is removed.
	archived, err := d.archivedRecords(ctx, names, sb.NativeID)
	if err != nil {
		return nil, err
	}
	return append(records, archived...), nil
}

// recentMarkers returns every marker except the archives. That covers all open holds and a few Closed
// ones.
func (d *Driver) recentMarkers(ctx context.Context) ([]Marker, error) {
	return d.listMarkers(ctx, nameLabel)
}

// allMarkers returns every marker, including the archives.
func (d *Driver) allMarkers(ctx context.Context) ([]Marker, error) {
	return d.listMarkers(ctx, MarkerLabel)
}

// listMarkers returns the markers that have a label, ordered by volume.
func (d *Driver) listMarkers(ctx context.Context, label string) ([]Marker, error) {
	volumes, err := d.listVolumes(ctx, filters.Arg("label", label))
	var markers []Marker
	for _, v := range volumes {
		if _, isMarker := v.Labels[MarkerLabel]; isMarker {
			markers = append(markers, readMarker(*v))
		}
	}
	slices.SortFunc(markers, func(a, b Marker) int { return cmp.Compare(a.Volume, b.Volume) })
	return markers, err
}

func readMarker(v volume.Volume) Marker {
	at := drivers.Ref{Name: v.Labels[nameLabel], NativeID: v.Labels[idLabel]}
	records := drivers.DecodeMarker(v.Labels[MarkerLabel], at, "volume "+v.Name)
	records = slices.DeleteFunc(records, func(r schema.Record) bool { return r.Name == "" && r.NativeID == "" })
	for i := range records {
		records[i].Image = v.Labels[imageLabel]
	}
	return Marker{Volume: v.Name, Labels: v.Labels, Records: drivers.AddDetails(records, v.Labels[detailsLabel])}
}

// Mark implements [drivers.Driver]. It writes Active records first. Otherwise a kill halfway could
// leave an old hold released and the hold that replaces it unwritten.
func (d *Driver) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	byState := func(a, b schema.Record) int { return cmp.Compare(a.State, b.State) }
	for i, r := range slices.SortedStableFunc(slices.Values(records), byState) {
		r.NativeID = cmp.Or(r.NativeID, sb.NativeID)
		if err := d.mark(ctx, r); err != nil {
			return partial(i > 0, err)
		}
	}
	return nil
}

func (d *Driver) mark(ctx context.Context, r schema.Record) error {
	text, err := drivers.EncodeMarker(r)
	if err != nil {
		return err
	}
	name := markerName(r)
	v, err := d.EnsureVolume(ctx, name, map[string]string{
		MarkerLabel: text, nameLabel: r.Name, idLabel: r.NativeID, imageLabel: r.Image,
		detailsLabel: drivers.EncodeDetails(drivers.DetailsLimit{}, r),
	})
	if err != nil {
		return err
	}
	same := func(stored schema.Record) bool { return stored.Fault == "" && markerName(stored) == name }
	if !slices.ContainsFunc(readMarker(v).Records, same) {
		return errForeignVolume(name)
	}
	return nil
}

// markerName differs for each sandbox name, native ID, hold ID and stage.
func markerName(r schema.Record) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", r.Name, r.NativeID, r.ID))
	return fmt.Sprintf("%s%s-%s-%x", markerPrefix, r.ID, strings.ToLower(r.State.String()), sum[:10])
}
