package moby

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/filters"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// An archive is a marker with many Closed records. It is in format 1, so every version of sandhold
// reads it. It has no name label, so a reader that wants only the open holds can filter it out. Its
// volume never changes, and is named after its shelf and its content.
//
// Archives are spread over shelves, so that a reader need not fetch them all. The hash of the
// container's name picks a record's shelf. The hash of the container's ID picks a second shelf, which
// gets a pointer to the first. That is how a renamed container finds its records.
const (
	archivePrefix = markerPrefix + "archive-"
	pointersLabel = "io.github.sandhold.pointers"
	shelves       = 64
	// maxArchiveBytes is a little less than the size limit of a marker.
	maxArchiveBytes = 250 << 10
)

// shelf is a number below shelves, in two digits.
type shelf string

func shelfOf(nameOrID string) shelf {
	sum := sha256.Sum256([]byte(nameOrID))
	return shelf(fmt.Sprintf("%02d", sum[0]%shelves))
}

func shelfOfVolume(name string) shelf {
	number, _, _ := strings.Cut(strings.TrimPrefix(name, archivePrefix), "-")
	return shelf(number)
}

// pointerPrefix returns the start of each of a container's pointers. The rest of a pointer is a shelf.
func pointerPrefix(nativeID string) string {
	sum := sha256.Sum256([]byte(nativeID))
	return fmt.Sprintf("%x>", sum[1:5])
}

// closedHold is all that is kept of one copy of a Closed hold.
type closedHold struct{ name, nativeID, id string }

func closing(r schema.Record) closedHold { return closedHold{r.Name, r.NativeID, r.ID} }

func (h closedHold) record() schema.Record {
	return schema.Record{Name: h.name, NativeID: h.nativeID, Hold: schema.Hold{ID: h.id, State: schema.Closed}}
}

// entries returns the hold's own entry, and a pointer to it if the container's ID is known.
func (h closedHold) entries() []entry {
	home := shelfOf(h.name)
	entries := []entry{{shelf: home, hold: h}}
	if h.nativeID != "" {
		entries = append(entries, entry{shelf: shelfOf(h.nativeID), pointer: pointerPrefix(h.nativeID) + string(home)})
	}
	return entries
}

// entry is one hold or one pointer on a shelf.
type entry struct {
	shelf   shelf
	hold    closedHold
	pointer string
}

// size is the number of bytes that the entry adds to an archive's labels.
func (e entry) size() int {
	if e.pointer != "" {
		return len(e.pointer) + len(" ")
	}
	text, _ := json.Marshal(e.hold.record()) // Only a time can fail to marshal, and the record has none.
	return len(text) + len(",")
}

// archive is the content of one volume, or a part of that.
type archive struct {
	shelf   shelf
	entries map[entry]bool
	size    int
}

func newArchive(on shelf, entries ...entry) *archive {
	a := &archive{shelf: on, entries: map[entry]bool{}}
	for _, e := range entries {
		a.entries[e] = true
		a.size += e.size()
	}
	return a
}

// absorb adds all of other, if that fits.
func (a *archive) absorb(other *archive) (fits bool) {
	size := a.size
	for e := range other.entries {
		if !a.entries[e] {
			size += e.size()
		}
	}
	if size > maxArchiveBytes {
		return false
	}
	maps.Copy(a.entries, other.entries)
	a.size = size
	return true
}

// volume returns the name and the labels of the archive's volume. It does not use
// drivers.EncodeMarker, which would keep only one of a hold's native IDs.
func (a *archive) volume() (name string, labels map[string]string) {
	var records []schema.Record
	var pointers []string
	for e := range a.entries {
		if e.pointer != "" {
			pointers = append(pointers, e.pointer)
		} else {
			records = append(records, e.hold.record())
		}
	}
	slices.Sort(pointers)
	slices.SortFunc(records, func(x, y schema.Record) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID), cmp.Compare(x.NativeID, y.NativeID))
	})
	text, _ := json.Marshal(map[string]any{"format": 1, "holds": records}) // This cannot fail: see entry.size.
	labels = map[string]string{MarkerLabel: string(text), pointersLabel: strings.Join(pointers, " ")}
	sum := sha256.Sum256([]byte(labels[MarkerLabel] + labels[pointersLabel]))
	return fmt.Sprintf("%s%s-%x", archivePrefix, a.shelf, sum[:16]), labels
}

// readArchive reads a marker as an archive. It accepts only a volume whose name and labels are exactly
// what sandhold would write for that content.
func readArchive(m Marker) (a *archive, ok bool) {
	if !strings.HasPrefix(m.Volume, archivePrefix) {
		return nil, false
	}
	on := shelfOfVolume(m.Volume)
	var entries []entry
	for _, r := range m.Records {
		entries = append(entries, entry{shelf: on, hold: closing(r)})
	}
	for pointer := range strings.FieldsSeq(m.Labels[pointersLabel]) {
		entries = append(entries, entry{shelf: on, pointer: pointer})
	}
	a = newArchive(on, entries...)
	name, labels := a.volume()
	return a, name == m.Volume && maps.Equal(labels, m.Labels)
}

// archivedRecords returns all records on the shelves that may concern these names or this container.
// That takes one request, and a second one if the container once had another name.
func (d *Driver) archivedRecords(ctx context.Context, names []string, nativeID string) ([]schema.Record, error) {
	wanted := map[shelf]bool{}
	for _, name := range names {
		wanted[shelfOf(name)] = true
	}
	fetched := maps.Clone(wanted)
	fetched[shelfOf(nativeID)] = true
	volumes, err := d.listVolumes(ctx, shelfFilter(fetched))
	if err != nil {
		return nil, err
	}

	prefix := pointerPrefix(nativeID)
	for _, v := range volumes {
		for pointer := range strings.FieldsSeq(v.Labels[pointersLabel]) {
			if to, ours := strings.CutPrefix(pointer, prefix); ours {
				wanted[shelf(to)] = true
			}
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(s shelf) bool { return !fetched[s] }) {
		volumes, err = d.listVolumes(ctx, shelfFilter(wanted))
		if err != nil {
			return nil, err
		}
	}

	var records []schema.Record
	for _, v := range volumes {
		if wanted[shelfOfVolume(v.Name)] {
			records = append(records, readMarker(*v).Records...)
		}
	}
	// Most containers have no archived hold, and their drawer is not even parsed.
	if !slices.ContainsFunc(records, func(r schema.Record) bool { return r.NativeID == nativeID || slices.Contains(names, r.Name) }) {
		return records, nil
	}
	_, details := inDrawer(volumes, drawerPrefix)
	return drivers.AddDetails(records, details...), nil
}

// shelfFilter matches the shelves' archives and drawers.
// It keeps its pattern short, since an engine compiles it again for every volume.
func shelfFilter(on map[shelf]bool) filters.KeyValuePair {
	var numbers, drawers []string
	for s := range on {
		numbers, drawers = append(numbers, regexp.QuoteMeta(string(s))), append(drawers, s.drawer())
	}
	return filters.Arg("name", "archive-("+strings.Join(numbers, "|")+")|"+strings.Join(drawers, "|"))
}
