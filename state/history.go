package state

import (
	"encoding/json"
	"time"

	"github.com/sandhold/sandhold/schema"
)

const selectEvents = "SELECT event, serial FROM history "

func eventColumns(e *schema.Event) []any { return []any{jsonColumn{e}, &e.Serial} }

// PutEvent appends the event and sets its serial or, if it has one, rewrites it.
func (t *Tx) PutEvent(e *schema.Event) error {
	event, err := json.Marshal(e)
	if err != nil {
		return err
	}
	err = t.tx.QueryRow(`
		INSERT OR REPLACE INTO history (serial, time, endpoint, name, native_id, action, outcome, event)
		VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?) RETURNING serial`,
		e.Serial, e.Time.Unix(), e.Endpoint, e.Address.Name, e.NativeID, e.Action, e.Outcome, string(event)).Scan(&e.Serial)
	if err != nil {
		return t.wrap(err)
	}
	transition := e.Action == schema.ActionSuspend || e.Action == schema.ActionResume || e.Action == schema.ActionDelete
	if transition && e.Outcome == schema.Done {
		_, err = t.exec("INSERT OR REPLACE INTO last_transitions VALUES (?, ?, ?)", e.Endpoint, e.Address.Name, e.Action)
	}
	return err
}

const selectIntents = selectEvents + "INDEXED BY intents WHERE outcome = 'open' AND endpoint = ? "

// Intents returns the open events at an endpoint, oldest first.
func (t *Tx) Intents(endpoint string) ([]schema.Event, error) {
	return query(t, eventColumns, selectIntents+"ORDER BY serial", endpoint)
}

// IntentsOf returns those of them that are for the name, the alias or the native ID.
func (t *Tx) IntentsOf(endpoint, name, alias, nativeID string) ([]schema.Event, error) {
	return query(t, eventColumns, selectIntents+"AND (name IN (?, ?) OR native_id = nullif(?, '')) ORDER BY serial",
		endpoint, name, alias, nativeID)
}

// LastTransitions returns, by name, the last suspend, resume or delete that was done.
func (t *Tx) LastTransitions(endpoint string) (map[string]schema.Action, error) {
	rows, err := query(t, func(r *[2]string) []any { return []any{&r[0], &r[1]} },
		"SELECT name, action FROM last_transitions WHERE endpoint = ?", endpoint)
	last := make(map[string]schema.Action, len(rows))
	for _, row := range rows {
		last[row[0]] = schema.Action(row[1])
	}
	return last, err
}

// History returns every event, oldest first.
func (t *Tx) History() ([]schema.Event, error) {
	return query(t, eventColumns, selectEvents+"ORDER BY serial")
}

// Prune removes the transitions and updates that began before the given time and have
// ended, and returns how many. Holds and their events stay.
func (t *Tx) Prune(before time.Time) (int64, error) {
	return t.exec("DELETE FROM history WHERE time < ? AND outcome != 'open' AND action NOT IN (?, ?, ?)",
		before.Unix(), schema.ActionHold, schema.ActionRelease, schema.ActionClose)
}
