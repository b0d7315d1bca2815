package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// outsider opens the database as another program, or an earlier version, does.
func outsider(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func execute(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.Exec(statement)
	must(t, err)
}

// In a bubble, a wait that would never end fails the test at once.
func TestReadersThatNeverEndDelayNoHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, filepath.Join(t.TempDir(), "state.db"))
		put(t, s, hold("e", "db", "2", "H", schema.Active))
		begun, end := make(chan bool, 32), make(chan bool)
		var readers sync.WaitGroup
		for range cap(begun) {
			readers.Go(func() {
				_ = s.Read(t.Context(), func(*Tx) error { begun <- true; <-end; return nil })
			})
		}
		synctest.Wait()
		if len(begun) != maxReaders {
			t.Errorf("%d readers have a connection", len(begun))
		}

		put(t, s, hold("e", "web", "1", "H", schema.Active))
		var holds []Hold
		must(t, s.Read(Urgent(t.Context()), func(tx *Tx) (err error) { holds, err = tx.Holds(); return err }))
		if len(holds) != 2 {
			t.Errorf("holds = %v", holds)
		}
		close(end)
		readers.Wait()
	})
}

func TestAnUrgentWriteGoesBeforeThoseThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, filepath.Join(t.TempDir(), "state.db"))
		var order []string
		var writers sync.WaitGroup
		proceed := make(chan bool)
		for _, name := range []string{"first", "second", "third", "urgent"} {
			ctx := t.Context()
			if name == "urgent" {
				ctx = Urgent(ctx)
			}
			writers.Go(func() {
				_ = s.Write(ctx, func(*Tx) error { <-proceed; order = append(order, name); return nil })
			})
			synctest.Wait()
		}
		close(proceed)
		writers.Wait()
		if !slices.Equal(order, []string{"first", "urgent", "second", "third"}) {
			t.Errorf("order = %v", order)
		}
	})
}

func TestAWriteToALockedStateEndsWithItsContextOrAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "state.db")
		s := open(t, path)
		put(t, s, hold("e", "web", "1", "H", schema.Active))
		other := outsider(t, path)
		execute(t, other, "BEGIN IMMEDIATE")
		nothing := func(*Tx) error { return nil }

		began := time.Now()
		patient := make(chan error)
		for range 3 {
			go func() { patient <- s.Write(t.Context(), nothing) }()
		}
		for _, attempt := range []func(context.Context) error{s.Probe, func(ctx context.Context) error { return s.Write(ctx, nothing) }} {
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := attempt(brief); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "locked") {
				t.Errorf("error = %v", err)
			}
			cancel()
		}
		if len(read(t, s, (*Tx).Holds)) != 1 || time.Since(began) != 2*time.Second {
			t.Errorf("two brief waits and a read took %s", time.Since(began))
		}
		for range 3 {
			if err := <-patient; err == nil || !strings.Contains(err.Error(), "kept it locked for 30s") {
				t.Errorf("error = %v", err)
			}
		}
		if time.Since(began) > lockedLimit+time.Second {
			t.Errorf("the waits added up to %s", time.Since(began))
		}

		go func() { patient <- s.Write(t.Context(), nothing) }()
		time.Sleep(time.Second)
		execute(t, other, "ROLLBACK")
		must(t, <-patient)
	})
}

// The bubble's clock moves only while the long work rests, so the hold can only get in then.
func TestAHoldGetsInBetweenTheBatchesOfLongWork(t *testing.T) {
	const events = batchRows + 500
	for name, c := range map[string]struct {
		work func(context.Context, *Store) error
		// left counts the events that are still to be dealt with.
		left string
	}{
		"pruning": {func(ctx context.Context, s *Store) error {
			_, err := s.Prune(ctx, time.Now())
			return err
		}, "SELECT count(*) FROM history"},
		"indexing": {func(ctx context.Context, s *Store) error { return s.IndexHistory(ctx) }, fmt.Sprint("SELECT ", events, " - count(*) FROM timeline WHERE term = ''")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path, released := releasedState(t)
				addEvents(t, released, slices.Repeat([]schema.Event{{Time: time.Unix(1, 0), Action: schema.ActionSuspend, Outcome: schema.Done}}, events))
				worker, holder := open(t, path), open(t, path)
				done := make(chan error)
				go func() { done <- c.work(t.Context(), worker) }()
				synctest.Wait()

				var left int
				must(t, holder.Write(t.Context(), func(tx *Tx) error { return tx.conn.scan(c.left, &left) }))
				if left != events-batchRows {
					t.Errorf("the hold got in with %d events left", left)
				}
				must(t, <-done)
				must(t, released.QueryRow(c.left).Scan(&left))
				if left != 0 {
					t.Errorf("%d events were left", left)
				}
			})
		})
	}
}
