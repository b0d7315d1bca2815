package state

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// releasedState makes an empty state as the first release did, and keeps it open as a watch of that release does.
func releasedState(t *testing.T) (path string, released *sql.DB) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "state.db")
	script, err := migrationFiles.ReadFile(migrations()[0])
	must(t, err)
	released = outsider(t, path)
	execute(t, released, "PRAGMA journal_mode = WAL;"+string(script)+"PRAGMA application_id = 0x53484c44; PRAGMA user_version = 1")
	return path, released
}

// addEvents writes events with the first release's statement, and sets their serials.
func addEvents(t *testing.T, released *sql.DB, events []schema.Event) {
	t.Helper()
	execute(t, released, "BEGIN IMMEDIATE")
	for i, e := range events {
		e.Address = cmp.Or(e.Address, schema.Address{Target: "lab", Name: "web"})
		text, err := json.Marshal(e)
		must(t, err)
		must(t, released.QueryRow(`
			INSERT OR REPLACE INTO history (serial, time, endpoint, name, native_id, action, outcome, event)
			VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?) RETURNING serial`,
			e.Serial, e.Time.Unix(), e.Endpoint, e.Address.Name, e.NativeID, e.Action, e.Outcome, string(text)).Scan(&events[i].Serial))
	}
	execute(t, released, "COMMIT")
}

func count(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	must(t, db.QueryRow(query).Scan(&n))
	return n
}

func TestOnlyAWriteMigratesAndItLeavesTheHistoryForLater(t *testing.T) {
	path, released := releasedState(t)
	addEvents(t, released, make([]schema.Event, 10))
	s := open(t, path)
	read(t, s, (*Tx).OpenHolds)
	must(t, s.Probe(t.Context()))
	if count(t, released, "SELECT count(*) FROM sqlite_schema WHERE name = 'timeline'") != 0 {
		t.Error("a read migrated the database")
	}
	put(t, s, active("H"))
	if n := count(t, released, "SELECT count(*) FROM timeline"); n != 0 {
		t.Errorf("a hold waited for %d events to be indexed", n)
	}
	if format := count(t, released, "PRAGMA user_version"); format != 1 {
		t.Errorf("the first release refuses format %d", format)
	}
}

func TestTheFirstReleaseKeepsTheTimelineUpToDate(t *testing.T) {
	path, released := releasedState(t)
	events := []schema.Event{{Time: time.Unix(3, 0), Outcome: schema.Open}, {Time: time.Unix(1, 0)}, {Time: time.Unix(2, 0)}}
	addEvents(t, released, events[:2])
	s := open(t, path)
	must(t, s.IndexHistory(t.Context()))

	events[0].Outcome = schema.Done
	addEvents(t, released, events)
	execute(t, released, "DELETE FROM history WHERE time < 2")
	got := read(t, s, func(tx *Tx) ([]schema.Event, error) { return tx.Events(EventQuery{LastSerial: 9, Limit: 9}) })
	if len(got) != 2 || got[0].Serial != 3 || got[1].Outcome != schema.Done {
		t.Errorf("events = %+v", got)
	}
}

func TestOpeningALargeStateReadsOnlyItsEnds(t *testing.T) {
	for name, c := range map[string]struct {
		damaged int
		refused bool
	}{"the middle": {500, false}, "the end": {999, true}} {
		t.Run(name, func(t *testing.T) {
			path, released := releasedState(t)
			events := slices.Repeat([]schema.Event{{Reason: strings.Repeat("x", 400)}}, 1000)
			events[c.damaged].Detail = "damage this page"
			addEvents(t, released, events)
			must(t, released.Close())
			data, err := os.ReadFile(path)
			must(t, err)
			page := bytes.LastIndex(data, []byte("damage this page")) / 4096 * 4096
			clear(data[page : page+4096])
			must(t, os.WriteFile(path, data, 0o600))

			s, err := Open(t.Context(), path)
			if (err != nil) != c.refused {
				t.Fatalf("opening gives %v", err)
			}
			if err == nil {
				err = s.Read(t.Context(), func(tx *Tx) error { _, err := tx.History(); return err })
				must(t, s.Close())
			}
			if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "corrupt") || !bytes.Equal(data, after) {
				t.Errorf("error = %v", err)
			}
		})
	}
}
