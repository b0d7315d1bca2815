package state

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// maxLookups is the most names and native IDs that a page looks up one by one. With more,
// it is quicker to walk the whole timeline once.
const maxLookups = 64

// timelineFromHistory is the rows of the table timeline, worked out from the history. It
// fills that table, and stands in for it until it is full.
const timelineFromHistory = `(SELECT serial, time,
	iif(substr(event ->> 'time', 20, 1) = '.', CAST(round(substr(event ->> 'time', 20) * 1e9) AS INTEGER), 0) AS nanos,
	name, native_id, event ->> 'holdId' AS hold_id FROM history)`

// Position is a place in the history, which is in the order of time and then of serial.
// The zero value comes before every event.
type Position struct {
	Time   time.Time
	Serial int64
}

func (p Position) compare(other Position) int {
	return cmp.Or(p.Time.Compare(other.Time), cmp.Compare(p.Serial, other.Serial))
}

// Identity is a name or a native ID at an endpoint.
type Identity struct{ Endpoint, Value string }

// EventQuery chooses a page of the history.
type EventQuery struct {
	Filter schema.HistoryFilter
	// If Narrow is set, an event must have one of the Names or one of the NativeIDs.
	Narrow           bool
	Names, NativeIDs []Identity
	// The page has the first Limit events that come after After, and have no serial above LastSerial.
	After      Position
	LastSerial int64
	Limit      int
}

// LastSerial returns the serial of the event that was added last, or 0.
func (t *Tx) LastSerial() (serial int64, err error) {
	err = t.conn.scan("SELECT coalesce(max(serial), 0) FROM history", &serial)
	return serial, t.wrap(err)
}

// Events returns a page of the history. Once [Store.IndexHistory] has finished, its cost
// does not depend on how many other events there are. Until then it reads them all.
func (t *Tx) Events(q EventQuery) ([]schema.Event, error) {
	indexed, err := t.historyIndexed()
	if err != nil {
		return nil, err
	}
	var page []Position
	for _, lookup := range q.lookups(indexed) {
		statement, args := q.statement(indexed, lookup)
		found, err := query(t, func(r *[3]int64) []any { return []any{&r[0], &r[1], &r[2]} }, statement, args...)
		if err != nil {
			return nil, err
		}
		for _, row := range found {
			page = append(page, Position{Time: time.Unix(row[0], row[1]), Serial: row[2]})
		}
		slices.SortFunc(page, Position.compare)
		page = slices.Compact(page)
		page = page[:min(len(page), q.Limit)]
	}
	serials := make([]int64, len(page))
	for i, position := range page {
		serials[i] = position.Serial
	}
	return query(t, eventColumns, "SELECT event, serial FROM json_each(?) CROSS JOIN history ON serial = value ORDER BY key", jsonText(serials))
}

// lookup is one walk along an index of the timeline. With no column it walks the whole.
type lookup struct{ column, value string }

// lookups returns the walks that between them pass every event of the query.
func (q EventQuery) lookups(indexed bool) []lookup {
	if !indexed || !q.Narrow || len(q.Names)+len(q.NativeIDs) > maxLookups {
		if q.Filter.HoldID != "" {
			return []lookup{{"hold_id", q.Filter.HoldID}}
		}
		return []lookup{{}}
	}
	var all []lookup
	for _, name := range q.Names {
		all = append(all, lookup{"name", name.Value})
	}
	for _, id := range q.NativeIDs {
		all = append(all, lookup{"native_id", id.Value})
	}
	return all
}

// statement selects the first positions that one lookup finds. Only constants go into its text.
func (q EventQuery) statement(indexed bool, by lookup) (text string, args []any) {
	var conditions []string
	require := func(condition string, values ...any) {
		conditions = append(conditions, condition)
		args = append(args, values...)
	}
	after := slices.MaxFunc([]Position{q.After, {Time: q.Filter.Since}}, Position.compare)
	require("(t.time, t.nanos, t.serial) > (?, ?, ?)", after.Time.Unix(), after.Time.Nanosecond(), after.Serial)
	require("+t.serial <= ?", q.LastSerial) // A plus keeps SQLite from choosing its index by that column.
	if until := q.Filter.Until; !until.IsZero() {
		require("(t.time, t.nanos) < (?, ?)", until.Unix(), until.Nanosecond())
	}
	if by.column != "" {
		require("t."+by.column+" = ?", by.value)
	}
	if q.Filter.HoldID != "" {
		require("+t.hold_id = ?", q.Filter.HoldID)
	}
	if q.Narrow {
		const among = "IN (SELECT value ->> 'Endpoint', value ->> 'Value' FROM json_each(?))"
		require("((+h.endpoint, +h.name) "+among+" OR (+h.endpoint, +h.native_id) "+among+")", jsonText(q.Names), jsonText(q.NativeIDs))
	}
	timeline := "timeline"
	if !indexed {
		timeline = timelineFromHistory
	}
	text = "SELECT t.time, t.nanos, t.serial FROM " + timeline + " AS t CROSS JOIN history AS h USING (serial) WHERE " +
		strings.Join(conditions, " AND ") + " ORDER BY t.time, t.nanos, t.serial LIMIT ?"
	return text, append(args, q.Limit)
}

// jsonText passes a list to SQL, where json_each takes it apart.
func jsonText[T int64 | Identity](list []T) string {
	if len(list) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(list) // Numbers and strings always have an encoding.
	return string(text)
}

func (t *Tx) historyIndexed() (bool, error) {
	backlog, err := t.timelineBacklog()
	return backlog == 0, err
}

// timelineBacklog returns the serial up to which events are missing from the timeline.
func (t *Tx) timelineBacklog() (serial int64, err error) {
	applied, err := appliedMigrations(t.conn)
	if err != nil || applied < 2 {
		return math.MaxInt64, t.wrap(err)
	}
	err = t.conn.scan("SELECT serial FROM timeline_backlog", &serial)
	return serial, t.wrap(err)
}

// IndexHistory indexes the events that were there before the database was migrated. It
// works in short transactions, and goes on where an earlier call left off. With nothing
// left to do it only reads.
func (s *Store) IndexHistory(ctx context.Context) error {
	for {
		indexed := true
		err := s.Read(ctx, func(tx *Tx) (err error) {
			indexed, err = tx.historyIndexed()
			return err
		})
		if err != nil || indexed {
			return err
		}
		if err := s.writeBatch(ctx, (*Tx).indexBatch); err != nil {
			return err
		}
	}
}

// indexBatch moves the newest events of the backlog into the timeline.
func (t *Tx) indexBatch() error {
	backlog, err := t.timelineBacklog()
	if err != nil {
		return err
	}
	const newest = " WHERE serial <= ? ORDER BY serial DESC "
	if _, err := t.exec("INSERT OR REPLACE INTO timeline SELECT * FROM "+timelineFromHistory+newest+"LIMIT ?", backlog, batchRows); err != nil {
		return err
	}
	_, err = t.exec("UPDATE timeline_backlog SET serial = coalesce((SELECT serial FROM history"+newest+"LIMIT 1 OFFSET ?), 0)", backlog, batchRows)
	return err
}
