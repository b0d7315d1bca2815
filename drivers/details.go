package drivers

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// A hold's details are the facts that a marker has no place for: the phase before the hold, the reason for
// its release, who closed it and when, and everything that the marker drops when it shrinks a Closed hold to
// its ID. A driver stores the details beside the marker. They never change whether a sandbox is held.

const detailsFormat = 1

type detailsDocument struct {
	Format  int            `json:"format"`
	Details []detailsEntry `json:"details"`
}

// detailsEntry stores a hold's texts once, however many sandboxes one command placed the hold on.
type detailsEntry struct {
	schema.Hold
	Sandboxes []detailsRow `json:"sandboxes"`
}

// detailsRow has the fields that differ between the sandboxes of one entry.
type detailsRow struct {
	Name        string       `json:"name"`
	PhaseBefore schema.Phase `json:"phaseBefore,omitzero"`
	CreatedAt   time.Time    `json:"createdAt,omitzero"`
	ReleasedAt  time.Time    `json:"releasedAt,omitzero"`
	ClosedAt    time.Time    `json:"closedAt,omitzero"`
}

func splitDetails(r schema.Record) (shared schema.Hold, row detailsRow) {
	row = detailsRow{r.Name, r.PhaseBefore, r.CreatedAt, r.ReleasedAt, r.ClosedAt}
	return detailsRow{}.join(r.Hold).Hold, row
}

func (row detailsRow) join(h schema.Hold) schema.Record {
	h.PhaseBefore, h.CreatedAt, h.ReleasedAt, h.ClosedAt = row.PhaseBefore, row.CreatedAt, row.ReleasedAt, row.ClosedAt
	return schema.Record{Name: row.Name, Hold: h}
}

// holdKey identifies a hold. All copies of the hold have the same key.
type holdKey struct{ name, id string }

// detailsOf returns the hold with only its ID, its stage, and the details that a hold can have at that stage.
func detailsOf(h schema.Hold) schema.Hold {
	switch h.State {
	case schema.Active:
		return schema.Hold{ID: h.ID, State: h.State, PhaseBefore: h.PhaseBefore}
	case schema.Released:
		return schema.Hold{ID: h.ID, State: h.State, PhaseBefore: h.PhaseBefore, ReleaseReason: h.ReleaseReason}
	default:
		h.Freeze = false
		return h
	}
}

// DetailsLimit bounds the text of [EncodeDetails], in bytes. Zero means the largest size that [DecodeDetails]
// accepts.
type DetailsLimit struct {
	// Total bounds the whole text, and Closed the part of it that is about Closed holds.
	Total, Closed int
}

// EncodeDetails returns the JSON text that stores the records' details, or "" if there are none. Copies of
// one hold are merged. If room is short, Active and Released holds come first, and then the holds that were
// closed most recently. EncodeDetails cannot fail: it leaves out details that are invalid or do not fit.
func EncodeDetails(limit DetailsLimit, records ...schema.Record) string {
	doc := detailsDocument{Format: detailsFormat}
	room := cmp.Or(limit.Total, maxMarkerBytes) - jsonSize(doc)
	closedRoom := cmp.Or(limit.Closed, maxMarkerBytes)
	entries := map[schema.Hold]int{}
	for _, r := range byPriority(records) {
		shared, row := splitDetails(r)
		i, begun := entries[shared]
		size := jsonSize(row) + len(",")
		if !begun {
			size += jsonSize(detailsEntry{Hold: shared})
		}
		if size > room || r.State == schema.Closed && size > closedRoom {
			continue
		}
		room -= size
		if r.State == schema.Closed {
			closedRoom -= size
		}
		if !begun {
			i, entries[shared] = len(doc.Details), len(doc.Details)
			doc.Details = append(doc.Details, detailsEntry{Hold: shared})
		}
		doc.Details[i].Sandboxes = append(doc.Details[i].Sandboxes, row)
	}
	if len(doc.Details) == 0 {
		return ""
	}
	text, _ := json.Marshal(doc) // Only a time could fail, and each has been checked.
	return string(text)
}

func jsonSize(value any) int {
	text, _ := json.Marshal(value) // As in EncodeDetails.
	return len(text)
}

// byPriority returns the details of each hold that has some. The ones that matter most come first.
func byPriority(records []schema.Record) []schema.Record {
	var details []schema.Record
	for key, hold := range mergeCopies(records) {
		r := schema.Record{Name: key.name, Hold: detailsOf(hold)}
		if r.Hold != (schema.Hold{ID: r.ID, State: r.State}) && checkRecord(r) == nil {
			details = append(details, r)
		}
	}
	slices.SortFunc(details, func(a, b schema.Record) int {
		return cmp.Or(cmp.Compare(a.State, b.State), lastChange(b.Hold).Compare(lastChange(a.Hold)),
			cmp.Compare(a.ID, b.ID), cmp.Compare(a.Name, b.Name))
	})
	return details
}

func lastChange(h schema.Hold) time.Time { return cmp.Or(h.ClosedAt, h.ReleasedAt, h.CreatedAt) }

// mergeCopies merges the copies of each hold. If two copies are at the same stage, the first wins.
func mergeCopies(records []schema.Record) map[holdKey]schema.Hold {
	holds := make(map[holdKey]schema.Hold, len(records))
	for _, r := range records {
		key := holdKey{r.Name, r.ID}
		if known, ok := holds[key]; ok {
			r.Hold = r.Merge(known)
		}
		holds[key] = r.Hold
	}
	return holds
}

// AddDetails adds the details that are stored in texts to records that were read from markers, and returns
// the records. It only fills in empty fields, and never changes a hold's stage.
func AddDetails(records []schema.Record, texts ...string) []schema.Record {
	stored := DecodeDetails(texts...)
	if len(stored) == 0 {
		return records
	}
	details := mergeCopies(stored)
	for i, r := range records {
		if found, ok := details[holdKey{r.Name, r.ID}]; ok {
			found.State = r.State
			records[i].Hold = detailsOf(found).Merge(r.Hold)
		}
	}
	return records
}

// DecodeDetails returns the details that are stored in texts, for a driver that wants to encode them again.
// Do not report the results as holds: use [AddDetails] for that. It skips text that is unreadable or of a
// newer format, and any entry that a marker would not accept.
func DecodeDetails(texts ...string) []schema.Record {
	var records []schema.Record
	for _, text := range texts {
		var doc detailsDocument
		if text == "" || len(text) > maxMarkerBytes || json.Unmarshal([]byte(text), &doc) != nil || doc.Format != detailsFormat {
			continue
		}
		for _, entry := range doc.Details {
			for _, row := range entry.Sandboxes {
				if r := row.join(entry.Hold); checkRecord(r) == nil {
					records = append(records, r)
				}
			}
		}
	}
	return records
}
