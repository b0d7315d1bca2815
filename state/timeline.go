package state

import (
	"cmp"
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
	// If Endpoints is not nil, an event must be from one of them.
	Endpoints []string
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

// LastUpdateOrResume returns the latest update or resume that was done on a sandbox, or the zero Event. It
// does not see events that an earlier version wrote until they are indexed.
func (t *Tx) LastUpdateOrResume(endpoint, nativeID string) (schema.Event, error) {
	backlog, err := t.timelineBacklog()
	if err != nil || backlog == math.MaxInt64 {
		return schema.Event{}, err
	}
	events, err := query(t, eventColumns, `SELECT event, serial FROM timeline AS t CROSS JOIN history AS h USING (serial)
		WHERE t.term = ? AND h.native_id = ? AND h.endpoint = ? AND h.action IN ('update', 'resume') AND h.outcome = 'done'
		ORDER BY t.time DESC, t.nanos DESC, t.serial DESC LIMIT 1`, nativeIDTerm(nativeID), nativeID, endpoint)
	if len(events) == 0 {
		return schema.Event{}, err
	}
	return events[0], err
}

// Events returns a page of the history. Once [Store.IndexHistory] has finished, its cost
// does not depend on how many other events there are. Until then it reads them all.
func (t *Tx) Events(q EventQuery) ([]schema.Event, error) {
	indexed, err := t.historyIndexed()
	if err != nil {
		return nil, err
	}
	var page []Position
	for _, term := range q.terms(indexed) {
		statement, args := q.statement(indexed, term)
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

// terms returns the timeline's terms to search. Every event that the query selects is under one of them.
func (q EventQuery) terms(indexed bool) (terms []string) {
	switch {
	case indexed && q.Narrow && len(q.Names)+len(q.NativeIDs) <= maxLookups:
		for _, name := range q.Names {
			terms = append(terms, nameTerm(name.Value))
		}
		for _, id := range q.NativeIDs {
			terms = append(terms, nativeIDTerm(id.Value))
		}
		return terms
	case indexed && q.Filter.HoldID != "":
		return []string{holdTerm(q.Filter.HoldID)}
	}
	return []string{everyEvent}
}

// statement selects the first positions under one term. Only constants go into its text.
func (q EventQuery) statement(indexed bool, term string) (text string, args []any) {
	var conditions []string
	require := func(condition string, values ...any) {
		conditions = append(conditions, condition)
		args = append(args, values...)
	}
	require("t.term = ?", term)
	after := slices.MaxFunc([]Position{q.After, {Time: q.Filter.Since}}, Position.compare)
	require("(t.time, t.nanos, t.serial) > (?, ?, ?)", after.Time.Unix(), after.Time.Nanosecond(), after.Serial)
	require("+t.serial <= ?", q.LastSerial) // A plus keeps SQLite from choosing its index by that column.
	if until := q.Filter.Until; !until.IsZero() {
		require("(t.time, t.nanos) < (?, ?)", until.Unix(), until.Nanosecond())
	}
	if q.Filter.HoldID != "" {
		require("h.event ->> 'holdId' = ?", q.Filter.HoldID)
	}
	if q.Endpoints != nil {
		require("+h.endpoint IN (SELECT value FROM json_each(?))", jsonText(q.Endpoints))
	}
	if q.Narrow {
		const among = "IN (SELECT value ->> 'Endpoint', value ->> 'Value' FROM json_each(?))"
		require("((+h.endpoint, +h.name) "+among+" OR (+h.endpoint, +h.native_id) "+among+")", jsonText(q.Names), jsonText(q.NativeIDs))
	}
	timeline := "timeline"
	if !indexed {
		timeline = "(SELECT '' AS term, time, " + nanosOfEvent + " AS nanos, serial FROM history)"
	}
	text = "SELECT t.time, t.nanos, t.serial FROM " + timeline + " AS t CROSS JOIN history AS h USING (serial, time) WHERE " +
		strings.Join(conditions, " AND ") + " ORDER BY t.time, t.nanos, t.serial LIMIT ?"
	return text, append(args, q.Limit)
}

// jsonText passes a list to SQL, where json_each takes it apart.
func jsonText[T int64 | string | Identity](list []T) string {
	if len(list) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(list) // Numbers and strings always have an encoding.
	return string(text)
}
