package state

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sandhold/sandhold/schema"
)

const selectEvents = "SELECT event, serial FROM history "

func eventColumns(e *schema.Event) []any { return []any{jsonColumn{e}, &e.Serial} }

// PutEvent appends the event and sets its serial. If the event has a serial already, PutEvent rewrites it
// instead, and the event must keep the time that it had. If the state has been replaced meanwhile, so that
// the serial no longer belongs to this event, PutEvent appends it.
func (t *Tx) PutEvent(e *schema.Event) error {
	event, err := json.Marshal(e)
	if err != nil {
		return err
	}
	result, err := t.conn.exec(`
		INSERT OR REPLACE INTO history (serial, time, endpoint, name, native_id, action, outcome, event)
		VALUES ((SELECT serial FROM history WHERE serial = ?1 AND endpoint = ?3 AND name = ?4 AND action = ?6), ?2, ?3, ?4, ?5, ?6, ?7, ?8)`,
		e.Serial, e.Time.Unix(), e.Endpoint, e.Address.Name, e.NativeID, e.Action, e.Outcome, string(event))
	if err != nil {
		return t.wrap(err)
	}
	e.Serial, err = result.LastInsertId()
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

// AllIntents returns the open events at every endpoint, in no order.
func (t *Tx) AllIntents() ([]schema.Event, error) {
	return query(t, eventColumns, selectEvents+"INDEXED BY intents WHERE outcome = 'open'")
}

// IntentsOf returns the open events at an endpoint that are for the name, the alias or the native ID.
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

// LastTransition is like LastTransitions for one name. It returns "" if there was no transition.
func (t *Tx) LastTransition(endpoint, name string) (schema.Action, error) {
	rows, err := query(t, oneColumn[schema.Action], "SELECT action FROM last_transitions WHERE endpoint = ? AND name = ?", endpoint, name)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0], err
}

// History returns every event, in the order of their serials. [Tx.Events] returns a page.
func (t *Tx) History() ([]schema.Event, error) {
	return query(t, eventColumns, selectEvents+"ORDER BY serial")
}

const prunable = "time < ? AND outcome != 'open' AND action NOT IN ('hold', 'release', 'close')"

// Prune removes the transitions and updates that began before the given time and have
// ended, and returns how many. Holds and their events stay.
func (t *Tx) Prune(before time.Time) (int64, error) {
	return t.exec("DELETE FROM history WHERE "+prunable, before.Unix())
}

// Prune does what [Tx.Prune] does in many short transactions, so that no hold waits for it.
// If it fails, it returns how many it had removed by then.
func (s *Store) Prune(ctx context.Context, before time.Time) (pruned int64, err error) {
	pruned, err = s.pruneEvents(ctx, before)
	if err != nil || pruned == 0 {
		return pruned, err
	}
	return pruned, s.pruneTimeline(ctx, before)
}

func (s *Store) pruneEvents(ctx context.Context, before time.Time) (pruned int64, err error) {
	// Search in a read transaction, because the search may have to skip any number of events that are kept.
	for last := int64(0); ; {
		var serials []int64
		err := s.Read(ctx, func(tx *Tx) (err error) {
			serials, err = query(tx, oneColumn[int64], "SELECT serial FROM history WHERE serial > ? AND "+prunable+" ORDER BY serial LIMIT ?",
				last, before.Unix(), batchRows)
			return err
		})
		if err != nil || len(serials) == 0 {
			return pruned, err
		}
		var removed int64
		err = s.writeBatch(ctx, func(tx *Tx) (err error) {
			removed, err = tx.exec("DELETE FROM history WHERE serial IN (SELECT value FROM json_each(?)) AND "+prunable, jsonText(serials), before.Unix())
			return err
		})
		if err != nil {
			return pruned, err
		}
		pruned += removed
		last = serials[len(serials)-1]
	}
}
