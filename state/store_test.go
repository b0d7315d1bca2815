package state

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/schema"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func hold(endpoint, name, nativeID, id string, state schema.HoldState) Hold {
	return Hold{endpoint, "lab", schema.Record{Name: name, NativeID: nativeID, Hold: schema.Hold{ID: id, State: state, Reason: "it's '; --"}}}
}

func put(t *testing.T, s *Store, holds ...Hold) {
	t.Helper()
	for _, h := range holds {
		must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.PutHold(h) }))
	}
}

func read[T any](t *testing.T, s *Store, get func(*Tx) (T, error)) (value T) {
	t.Helper()
	must(t, s.Read(t.Context(), func(tx *Tx) (err error) { value, err = get(tx); return err }))
	return value
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	if got := read(t, open(t, filepath.Join(dir, "new", "state.db")), (*Tx).Holds); got != nil {
		t.Errorf("holds = %v", got)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("created %v", entries)
	}
}

func TestCommitsAreDurableAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a?b#c %41.db")
	s := open(t, path)
	put(t, s, hold("e", "web", "1", "H", schema.Active))
	var journal string
	var synchronous int
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		return tx.conn.scan("SELECT * FROM pragma_journal_mode, pragma_synchronous", &journal, &synchronous)
	}))
	info, err := os.Stat(path)
	must(t, err)
	if journal != "wal" || synchronous != 2 || info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Errorf("journal %s, synchronous %d, mode %s, size %d", journal, synchronous, info.Mode(), info.Size())
	}
}

func TestUnusableDatabasesAreRefusedUntouched(t *testing.T) {
	execute := func(statement string) func(string) error {
		return func(path string) error {
			db, err := sql.Open("sqlite", path)
			if err == nil {
				_, err = db.Exec(statement)
			}
			return errors.Join(err, db.Close())
		}
	}
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(path string) error {
			data, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, change(data), 0o600))
		}
	}
	for name, c := range map[string]struct {
		damage func(path string) error
		want   string
	}{
		"newer":     {execute("PRAGMA user_version = 99"), "has format 99"},
		"foreign":   {execute("PRAGMA application_id = 0"), "another program's"},
		"text":      {rewrite(func([]byte) []byte { return bytes.Repeat([]byte("sandboxes: {}\n"), 99) }), "corrupt"},
		"truncated": {rewrite(func(b []byte) []byte { return b[:len(b)/2] }), "corrupt"},
		"one page":  {rewrite(func(b []byte) []byte { clear(b[len(b)-4096:]); return b }), "corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state.db")
			s := open(t, path)
			put(t, s, hold("e", "web", "1", "H", schema.Active))
			must(t, s.Close())
			must(t, c.damage(path))
			before, err := os.ReadFile(path)
			must(t, err)

			_, err = Open(t.Context(), path)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "untouched") {
				t.Errorf("error = %v, want %q", err, c.want)
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file changed")
			}
		})
	}
}

func TestFirstRunsMayRace(t *testing.T) {
	const runs = 8
	path := filepath.Join(t.TempDir(), "state.db")
	var wg sync.WaitGroup
	for i := range runs {
		wg.Go(func() {
			s, err := Open(t.Context(), path)
			if err == nil {
				err = s.Write(t.Context(), func(tx *Tx) error { return tx.PutHold(hold("e", "web", "", fmt.Sprint(i), schema.Active)) })
				err = errors.Join(err, s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := read(t, open(t, path), (*Tx).Holds); len(got) != runs {
		t.Errorf("%d runs left %d holds", runs, len(got))
	}
}

func TestAHoldNeverGoesBackOrAway(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state.db"))
	released := hold("e", "web", "1", "H", schema.Released)
	put(t, s, released, hold("e", "web", "1", "H", schema.Active))
	if s.Write(t.Context(), func(tx *Tx) error { _, err := tx.exec("DELETE FROM holds"); return err }) == nil {
		t.Error("a hold was deleted")
	}
	if diff := cmp.Diff([]Hold{released}, read(t, s, (*Tx).Holds)); diff != "" {
		t.Error(diff)
	}
}

func TestHoldsAreFoundByNameAliasOrNativeID(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state.db"))
	want := []Hold{
		hold("e", "alias", "", "A", schema.Active),
		hold("e", "before", "1", "B", schema.Active),
		hold("e", "before", "2", "B", schema.Released),
		hold("other", "web", "1", "C", schema.Active),
		hold("e", "web", "0", "D", schema.Active),
	}
	put(t, s, want...)
	put(t, s, hold("other", "web", "9", "D", schema.Closed), hold("e", "db", "", "A", schema.Active))
	got := read(t, s, func(tx *Tx) ([]Hold, error) { return tx.HoldsOf("e", "web", "alias", "1") })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPruningKeepsHoldsIntentsAndRecentEvents(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state.db"))
	cut := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	event := func(age time.Duration, action schema.Action, outcome schema.Outcome) schema.Event {
		return schema.Event{Time: cut.Add(-age), Endpoint: "e", Address: schema.Address{Target: "lab", Name: "web"}, Action: action, Outcome: outcome}
	}
	events := []schema.Event{
		event(time.Hour, schema.ActionSuspend, schema.Done),
		event(time.Hour, schema.ActionHold, schema.Done),
		event(time.Hour, schema.ActionResume, schema.Open),
		event(0, schema.ActionResume, schema.Errored),
	}
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		for i := range events {
			must(t, tx.PutEvent(&events[i]))
		}
		_, err := tx.Prune(cut)
		return err
	}))
	if diff := cmp.Diff(events[1:], read(t, s, (*Tx).History)); diff != "" {
		t.Error(diff)
	}
	pruned, err := s.Prune(t.Context(), cut.Add(time.Second))
	must(t, err)
	indexed := read(t, s, func(tx *Tx) ([]int64, error) {
		return query(tx, oneColumn[int64], "SELECT DISTINCT serial FROM timeline ORDER BY serial")
	})
	if diff := cmp.Diff(events[1:3], read(t, s, (*Tx).History)); diff != "" || pruned != 1 || !cmp.Equal(indexed, []int64{2, 3}) {
		t.Errorf("in batches it prunes %d, and leaves %v in the timeline: %s", pruned, indexed, diff)
	}
	if last := read(t, s, func(tx *Tx) (map[string]schema.Action, error) { return tx.LastTransitions("e") }); last["web"] != schema.ActionSuspend {
		t.Errorf("last transitions = %v", last)
	}
}

func TestALockCoversOneSandbox(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	first, second := open(t, path), open(t, path)
	web, err := first.Lock(t.Context(), "e", "web")
	must(t, err)
	db, err := second.Lock(t.Context(), "e", "../db")
	must(t, err)
	db.Unlock()

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := second.Lock(brief, "e", "web"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second lock gives %v", err)
	}
	web.Unlock()
	web, err = second.Lock(t.Context(), "e", "web")
	must(t, err)
	web.Unlock()
}

func TestOpenHoldsComeWithAllTheirCopies(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state.db"))
	want := []Hold{
		hold("e", "db", "2", "A", schema.Released),
		hold("e", "web", "1", "B", schema.Active),
		hold("e", "web", "3", "B", schema.Closed),
	}
	put(t, s, want...)
	put(t, s, hold("e", "web", "1", "A", schema.Active), hold("e", "web", "1", "A", schema.Closed))
	if diff := cmp.Diff(want, read(t, s, (*Tx).OpenHolds)); diff != "" {
		t.Error(diff)
	}
}

func TestARewriteSparesAnotherEventThatHasItsSerial(t *testing.T) {
	store, err := Open(t.Context(), filepath.Join(t.TempDir(), "state.db"))
	must(t, err)
	defer store.Close()
	must(t, store.Write(t.Context(), func(tx *Tx) error {
		hold := schema.Event{Action: schema.ActionHold, Outcome: schema.Done, Address: schema.Address{Target: "docker", Name: "a"}}
		must(t, tx.PutEvent(&hold))
		fromAnotherState := hold
		fromAnotherState.Action = schema.ActionSuspend
		must(t, tx.PutEvent(&fromAnotherState))
		events, err := tx.History()
		if len(events) != 2 || events[0].Action != schema.ActionHold {
			t.Errorf("the history is %+v", events)
		}
		return err
	}))
}
