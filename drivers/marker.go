package drivers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sandhold/sandhold/schema"
)

const (
	markerFormat = 1
	// maxMarkerBytes is Kubernetes' limit on the total size of an object's annotations.
	maxMarkerBytes = 256 << 10
)

type markerDocument struct {
	Format int             `json:"format"`
	Holds  []schema.Record `json:"holds"`
}

// EncodeMarker returns the JSON text that stores records on any engine. Copies of one
// hold are merged, Closed holds shrink to their ID, and equal records give equal text.
// It fails on a record with a Fault, so that what could not be read is not overwritten.
func EncodeMarker(records ...schema.Record) (string, error) {
	if len(records) == 0 {
		return "", NoEffect(errors.New("a marker needs at least one hold"))
	}
	records = slices.Clone(records)
	order := func(a, b schema.Record) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) }
	slices.SortStableFunc(records, order)

	doc := markerDocument{Format: markerFormat}
	for _, r := range records {
		if r.Fault != "" {
			return "", NoEffect(errors.New(r.Fault))
		}
		if last := len(doc.Holds) - 1; last >= 0 && order(doc.Holds[last], r) == 0 {
			r.Hold = r.Merge(doc.Holds[last].Hold)
			r.NativeID = cmp.Or(r.NativeID, doc.Holds[last].NativeID)
			doc.Holds = doc.Holds[:last]
		}
		r.Hold = inFormat1(r.Hold)
		if err := checkRecord(r); err != nil {
			return "", NoEffect(err)
		}
		doc.Holds = append(doc.Holds, r)
	}
	text, err := json.Marshal(doc)
	if err == nil && len(text) > maxMarkerBytes {
		err = fmt.Errorf("the marker would exceed %d KiB", maxMarkerBytes>>10)
	}
	return string(text), NoEffect(err)
}

// inFormat1 returns the hold with only the fields that a marker stores. The Kubernetes guard accepts no other
// field.
func inFormat1(h schema.Hold) schema.Hold {
	if h.State == schema.Closed {
		return schema.Hold{ID: h.ID, State: h.State}
	}
	return schema.Hold{
		ID: h.ID, State: h.State, Reason: h.Reason, Freeze: h.Freeze,
		Actor: h.Actor, CreatedAt: h.CreatedAt, ReleasedBy: h.ReleasedBy, ReleasedAt: h.ReleasedAt,
	}
}

// DecodeMarker reads text as the marker of the sandbox that at identifies. Where names the place in which the
// text was found, for error messages. Every record gets at's native ID, if at has one. Text that is
// unreadable or of a newer format gives one record with a Fault, which counts as held.
func DecodeMarker(text string, at Ref, where string) []schema.Record {
	records, err := decodeMarker(text)
	if err != nil {
		fault := fmt.Sprintf("the marker in %s cannot be read: %v", where, err)
		return []schema.Record{{Name: at.Name, NativeID: at.NativeID, Fault: fault}}
	}
	for i := range records {
		records[i].NativeID = cmp.Or(at.NativeID, records[i].NativeID)
	}
	return records
}

func decodeMarker(text string) ([]schema.Record, error) {
	if len(text) > maxMarkerBytes {
		return nil, fmt.Errorf("it exceeds %d KiB", maxMarkerBytes>>10)
	}
	var doc markerDocument
	err := json.Unmarshal([]byte(text), &doc)
	switch {
	case doc.Format > markerFormat:
		return nil, fmt.Errorf("format %d needs a newer sandhold", doc.Format)
	case err != nil:
		return nil, err
	case doc.Format != markerFormat || len(doc.Holds) == 0:
		return nil, errors.New("it has no format or no holds")
	}
	for _, r := range doc.Holds {
		if err := checkRecord(r); err != nil {
			return nil, err
		}
	}
	return doc.Holds, nil
}

// checkRecord is used for both reading and writing. So any record that is read can be written again, and any
// record that is written reads back the same.
func checkRecord(r schema.Record) error {
	switch {
	case r.Name == "":
		return errors.New("a hold names no sandbox")
	case !utf8.ValidString(r.Name):
		return fmt.Errorf("the name %.80q is not valid UTF-8", r.Name)
	}
	_, created := r.CreatedAt.MarshalText() // Parsing accepts time zones that formatting refuses.
	_, released := r.ReleasedAt.MarshalText()
	_, closed := r.ClosedAt.MarshalText()
	return errors.Join(created, released, closed, r.Validate())
}
