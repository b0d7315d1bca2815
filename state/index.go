package state

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

// indexChunk is how many events are sorted in memory before they go into the timeline. Unsorted, each event
// would write a separate page of the database for each of its terms.
const indexChunk = 50_000

// The SQL trigger timeline_follows_history must compute the same terms and nanos as this code.
const (
	everyEvent   = ""
	nanosOfEvent = "iif(substr(event ->> 'time', 20, 1) = '.', CAST(round(substr(event ->> 'time', 20) * 1e9) AS INTEGER), 0)"
)

func nameTerm(name string) string   { return "n" + name }
func nativeIDTerm(id string) string { return fmt.Sprintf("i%.16s", id) }
func holdTerm(id string) string     { return "h" + id }

// entry is a row of the timeline.
type entry struct {
	term                string
	time, nanos, serial int64
}

func entryColumns(e *entry) []any { return []any{&e.term, &e.time, &e.nanos, &e.serial} }

func (e entry) compare(other entry) int {
	if order := cmp.Compare(e.term, other.term); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(e.time, other.time), cmp.Compare(e.nanos, other.nanos), cmp.Compare(e.serial, other.serial))
}

// forEntries runs a statement on each of the entries, in batches.
func (s *Store) forEntries(ctx context.Context, entries []entry, statement string) error {
	for batch := range slices.Chunk(entries, batchRows) {
		err := s.writeBatch(ctx, func(tx *Tx) error {
			for _, e := range batch {
				if _, err := tx.exec(statement, e.term, e.time, e.nanos, e.serial); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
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

// IndexHistory indexes the events that were there before the database was migrated. It works in short
// transactions, and continues where an earlier call stopped. If nothing is left to index, it only reads.
func (s *Store) IndexHistory(ctx context.Context) error {
	if s.indexer.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer s.indexer.Release(1)
	for {
		var backlog, rest int64
		var entries []entry
		err := s.Read(ctx, func(tx *Tx) (err error) {
			backlog, err = tx.timelineBacklog()
			if err == nil && backlog > 0 && backlog != math.MaxInt64 {
				entries, rest, err = tx.entriesUpTo(backlog)
			}
			return err
		})
		if err != nil || backlog == 0 {
			return err
		}
		if backlog == math.MaxInt64 {
			// Migrate first. Before the migration, an event that the first release of sandhold adds would be
			// in neither the backlog nor the timeline.
			if err := s.Write(ctx, func(*Tx) error { return nil }); err != nil {
				return err
			}
			continue
		}
		if err := s.forEntries(ctx, entries, "INSERT OR IGNORE INTO timeline VALUES (?, ?, ?, ?)"); err != nil {
			return err
		}
		err = s.Write(ctx, func(tx *Tx) error {
			_, err := tx.exec("UPDATE timeline_backlog SET serial = min(serial, ?) WHERE serial <= ?", rest, backlog)
			return err
		})
		if err != nil {
			return err
		}
	}
}

// entriesUpTo returns the sorted entries for one chunk of events: the newest whose serial is at most the
// given one. Rest is the highest serial that remains to be indexed.
func (t *Tx) entriesUpTo(serial int64) (entries []entry, rest int64, err error) {
	type event struct {
		entry
		name, nativeID, holdID string
	}
	events, err := query(t, func(e *event) []any { return []any{&e.time, &e.nanos, &e.serial, &e.name, &e.nativeID, &e.holdID} },
		"SELECT time, "+nanosOfEvent+", serial, name, native_id, coalesce(event ->> 'holdId', '') FROM history WHERE serial <= ? ORDER BY serial DESC LIMIT ?",
		serial, indexChunk)
	for _, e := range events {
		add := func(term string) {
			entries = append(entries, entry{term: term, time: e.time, nanos: e.nanos, serial: e.serial})
		}
		add(everyEvent)
		add(nameTerm(e.name))
		if e.nativeID != "" {
			add(nativeIDTerm(e.nativeID))
		}
		if e.holdID != "" {
			add(holdTerm(e.holdID))
		}
	}
	slices.SortFunc(entries, entry.compare)
	if len(events) == indexChunk {
		rest = events[indexChunk-1].serial - 1
	}
	return entries, rest, err
}

// pruneTimeline removes the entries of events that have been pruned. It goes in the
// timeline's own order, so that it writes each page once.
func (s *Store) pruneTimeline(ctx context.Context, before time.Time) error {
	for last := (entry{time: math.MinInt64}); ; {
		var stale []entry
		err := s.Read(ctx, func(tx *Tx) (err error) {
			stale, err = query(tx, entryColumns, `
				SELECT term, time, nanos, serial FROM timeline
				WHERE (term, time, nanos, serial) > (?, ?, ?, ?) AND time < ? AND serial NOT IN (SELECT serial FROM history)
				ORDER BY term, time, nanos, serial LIMIT ?`,
				last.term, last.time, last.nanos, last.serial, before.Unix(), batchRows)
			return err
		})
		if err != nil || len(stale) == 0 {
			return err
		}
		if err := s.forEntries(ctx, stale, "DELETE FROM timeline WHERE (term, time, nanos, serial) = (?, ?, ?, ?)"); err != nil {
			return err
		}
		last = stale[len(stale)-1]
	}
}
