package process

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// markerIndex lists the marker files by the digests of the name and the workdir that they bind. Both digests
// are in the file's name, so a file with damaged content still binds its sandbox.
type markerIndex struct{ byName, byWorkdir map[string][]string }

func (s store) markerPath(file string) string { return filepath.Join(s.root, "markers", file) }

func (s store) detailsPath(file string) string { return filepath.Join(s.root, "details", file) }

func (s store) indexMarkers() (markerIndex, error) {
	index := markerIndex{map[string][]string{}, map[string][]string{}}
	entries, err := os.ReadDir(s.markerPath(""))
	for _, entry := range entries {
		file := entry.Name()
		if parts := strings.Split(file, "."); len(parts) > 2 && parts[0] != "" {
			index.byName[parts[0]] = append(index.byName[parts[0]], file)
			index.byWorkdir[parts[1]] = append(index.byWorkdir[parts[1]], file)
		}
	}
	return index, ignoreAbsent(err)
}

// binding returns the files that bind ref, in order.
func (index markerIndex) binding(ref drivers.Ref) []string {
	files := slices.Clone(index.byName[digest(ref.Name)])
	if ref.NativeID != "" {
		files = append(files, index.byWorkdir[digest(ref.NativeID)]...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// version needs only the names of the marker files, because a marker file is never rewritten.
func (index markerIndex) version(ref drivers.Ref) string {
	return digest(strings.Join(index.binding(ref), "/"))
}

// readMarker returns a file's records. If the file cannot be read, it returns a record with a Fault for each
// sandbox in bound.
func (s store) readMarker(file string, bound ...drivers.Ref) []schema.Record {
	path := s.markerPath(file)
	text, err := os.ReadFile(path)
	records := []schema.Record{{Fault: fmt.Sprintf("a marker cannot be read: %v", err)}}
	if err == nil {
		records = drivers.DecodeMarker(string(text), drivers.Ref{}, path)
	}
	fault := records[0].Fault
	if fault == "" {
		details, _ := os.ReadFile(s.detailsPath(file)) // A hold binds without its details.
		return drivers.AddDetails(records, string(details))
	}
	records = nil
	for _, ref := range bound {
		records = append(records, schema.Record{Name: ref.Name, NativeID: ref.NativeID, Fault: fault})
	}
	return records
}

// allMarkers reads every marker file once. Refs lists the sandboxes to which an unreadable file may apply.
func (s store) allMarkers(index markerIndex, refs []drivers.Ref) []schema.Record {
	bound := map[string][]drivers.Ref{}
	for _, ref := range refs {
		for _, file := range index.binding(ref) {
			bound[file] = append(bound[file], ref)
		}
	}
	var records []schema.Record
	for _, name := range slices.Sorted(maps.Keys(index.byName)) {
		for _, file := range index.byName[name] {
			records = append(records, s.readMarker(file, bound[file]...)...)
		}
	}
	return records
}

func (d *driver) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	index, err := d.indexMarkers()
	if err != nil {
		return nil, err
	}
	var records []schema.Record
	for _, file := range index.binding(sb.Ref) {
		records = append(records, d.readMarker(file, sb.Ref)...)
	}
	return records, ctx.Err()
}

func (d *driver) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	unlock, err := d.lock(ctx, sb.Ref)
	if err != nil {
		return err
	}
	defer unlock()
	return d.addMarkers(records)
}

// addMarkers writes the records that have no file yet. The caller holds the lock.
func (s store) addMarkers(records []schema.Record) error {
	texts := make([]string, len(records))
	for i, r := range records {
		var err error
		if texts[i], err = drivers.EncodeMarker(r); err != nil {
			return err
		}
	}
	for i, r := range records {
		file := strings.Join([]string{digest(r.Name), digest(r.NativeID), digest(r.ID), r.State.String()}, ".")
		if _, err := os.Lstat(s.markerPath(file)); err == nil {
			continue
		}
		s.writeDetails(file, r)
		if err := writeFile(s.markerPath(file), []byte(texts[i])); err != nil {
			return err
		}
	}
	return nil
}

// writeDetails is called before the marker's file is written, so that a reader who finds the marker also
// finds the details. A hold does not wait for the details to reach the disk, and does not fail if they cannot
// be written.
func (s store) writeDetails(file string, r schema.Record) {
	path := s.detailsPath(file)
	text := drivers.EncodeDetails(drivers.DetailsLimit{}, r)
	if text != "" && makeDir(filepath.Dir(path)) == nil {
		_ = os.WriteFile(path, []byte(text), 0o600)
	}
}
