package state

import (
	"encoding/json"

	"github.com/sandhold/sandhold/schema"
)

// Hold is a record, and the engine that it was made on.
type Hold struct {
	Endpoint string
	Target   string
	schema.Record
}

// CROSS JOIN makes SQLite find the holds' keys first, and then their copies by those keys.
const (
	selectHolds = "SELECT endpoint, target, name, native_id, record FROM "

	selectOpenHolds = selectHolds + `(SELECT DISTINCT name, hold_id FROM holds WHERE state < 2)
		CROSS JOIN holds USING (name, hold_id)`

	selectHoldsOf = selectHolds + `(
			SELECT name, hold_id FROM holds WHERE endpoint = ?1 AND name IN (?2, ?3)
			UNION SELECT name, hold_id FROM holds WHERE native_id = nullif(?4, ''))
		CROSS JOIN holds USING (name, hold_id)
		WHERE endpoint = ?1 OR +native_id = nullif(?4, '')
		ORDER BY name, hold_id, endpoint, native_id`
)

func holdColumns(h *Hold) []any {
	return []any{&h.Endpoint, &h.Target, &h.Name, &h.NativeID, jsonColumn{h.column()}}
}

// column returns the value that is stored as JSON in the column "record".
func (h *Hold) column() any {
	return &struct {
		*schema.Hold
		Image *string `json:"image"`
	}{&h.Hold, &h.Image}
}

// Holds returns every record.
func (t *Tx) Holds() ([]Hold, error) { return query(t, holdColumns, selectHolds+"holds") }

// OpenHolds returns every copy of each hold that is Active or Released in some copy. Its cost does not grow
// with the number of Closed holds. A hold that it returns may still be Closed in another copy.
func (t *Tx) OpenHolds() ([]Hold, error) {
	return query(t, holdColumns, selectOpenHolds)
}

// HoldsOf returns the copies of each hold that was placed on the name or the alias at this endpoint, or that
// has bound the native ID at any endpoint.
func (t *Tx) HoldsOf(endpoint, name, alias, nativeID string) ([]Hold, error) {
	return query(t, holdColumns, selectHoldsOf, endpoint, name, alias, nativeID)
}

// PutHold stores a record, unless the stored copy is at a later stage.
func (t *Tx) PutHold(h Hold) error {
	record, err := json.Marshal(h.column())
	if err != nil {
		return err
	}
	_, err = t.exec(`
		INSERT INTO holds (endpoint, name, hold_id, native_id, target, state, record) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET state = excluded.state, record = excluded.record WHERE excluded.state >= state`,
		h.Endpoint, h.Name, h.ID, h.NativeID, h.Target, int(h.State), string(record))
	return err
}
