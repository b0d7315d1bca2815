package moby

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/volume"

	"github.com/sandhold/sandhold/schema"
)

// An archive is a marker with many Closed records, in format 1, so every version reads it.
// It lacks the name label, so a reader that wants only the open holds can leave it out.
// Its volume is named after its content, and never changes.
const (
	archivePrefix = markerPrefix + "archive-"
	// shelfLabel says which names an archive is for. Each name belongs on one shelf.
	shelfLabel = "io.github.sandhold.shelf"
	shelves    = 64
	// An archive has one such label for each container, which finds it after a rename.
	containerLabelPrefix = "io.github.sandhold.c."
	// maxArchiveBytes is below the most that a marker may have.
	maxArchiveBytes = 250 << 10
)

// closedHold is all that is kept of one copy of a Closed hold.
type closedHold struct{ name, nativeID, id string }

func closing(r schema.Record) closedHold { return closedHold{r.Name, r.NativeID, r.ID} }

func (h closedHold) record() schema.Record {
	return schema.Record{Name: h.name, NativeID: h.nativeID, Hold: schema.Hold{ID: h.id, State: schema.Closed}}
}

// size is what it adds to an archive's text.
func (h closedHold) size() int {
	text, _ := json.Marshal(h.record()) // Only a time could fail, and it has none.
	return len(text) + len(",")
}

func shelfOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%02d", sum[0]%shelves)
}

func containerLabel(id string) string {
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%s%x", containerLabelPrefix, sum[:4])
}

// archive is the content of one, or of part of one. All its names are of one shelf.
type archive struct {
	holds map[closedHold]bool
	size  int
}

func newArchive(holds ...closedHold) *archive {
	a := &archive{holds: map[closedHold]bool{}}
	for _, h := range holds {
		a.add(h)
	}
	return a
}

func (a *archive) add(h closedHold) {
	if !a.holds[h] {
		a.holds[h] = true
		a.size += h.size()
	}
}

// absorb adds all of other, if that fits.
func (a *archive) absorb(other *archive) (fits bool) {
	size := a.size
	for h := range other.holds {
		if !a.holds[h] {
			size += h.size()
		}
	}
	if size > maxArchiveBytes {
		return false
	}
	maps.Copy(a.holds, other.holds)
	a.size = size
	return true
}

// volume returns the name and the labels that store it. It does not use
// [drivers.EncodeMarker], which would keep only one of a hold's native IDs.
func (a *archive) volume() (name string, labels map[string]string) {
	holds := slices.SortedFunc(maps.Keys(a.holds), func(x, y closedHold) int {
		return cmp.Or(cmp.Compare(x.name, y.name), cmp.Compare(x.id, y.id), cmp.Compare(x.nativeID, y.nativeID))
	})
	labels = map[string]string{shelfLabel: shelfOf(holds[0].name)}
	records := make([]schema.Record, len(holds))
	for i, h := range holds {
		records[i] = h.record()
		if h.nativeID != "" {
			labels[containerLabel(h.nativeID)] = ""
		}
	}
	text, _ := json.Marshal(map[string]any{"format": 1, "holds": records}) // As in size.
	labels[MarkerLabel] = string(text)
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%s%x", archivePrefix, sum[:16]), labels
}

// readArchive returns the marker's content, if it is exactly what sandhold would write for that.
func readArchive(m Marker) (a *archive, ok bool) {
	if m.Labels[shelfLabel] == "" || len(m.Records) == 0 {
		return nil, false
	}
	a = newArchive()
	for _, r := range m.Records {
		a.add(closing(r))
	}
	name, labels := a.volume()
	return a, name == m.Volume && maps.Equal(labels, m.Labels)
}

// archivedRecords returns the content of the archives that may have these names or this ID.
func (d *Driver) archivedRecords(ctx context.Context, names []string, nativeID string) ([]schema.Record, error) {
	var labels []string
	for _, name := range names {
		labels = append(labels, shelfLabel+"="+shelfOf(name))
	}
	if nativeID != "" {
		labels = append(labels, containerLabel(nativeID))
	}
	slices.Sort(labels)
	lists, err := mapInParallel(ctx, slices.Compact(labels), d.volumesWith)
	if err != nil {
		return nil, err
	}
	volumes := slices.Concat(lists...)
	slices.SortFunc(volumes, func(a, b *volume.Volume) int { return cmp.Compare(a.Name, b.Name) })
	var records []schema.Record
	for _, v := range slices.CompactFunc(volumes, func(a, b *volume.Volume) bool { return a.Name == b.Name }) {
		records = append(records, readMarker(*v).Records...)
	}
	return records, nil
}
