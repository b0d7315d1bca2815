// Package state keeps holds, intents and history in SQLite, and locks sandboxes.
//
// It stores and never judges: the rules are in package reconcile, which is the API to
// program against. Any number of processes may share one state.
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	_ "modernc.org/sqlite" // Registers the driver.
)

// Every commit reaches the disk before it returns. A write transaction takes the
// database's lock when it begins, so what it has read still holds when it commits.
const connection = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)"

// Store is one state database. It is safe for concurrent use.
type Store struct {
	path string

	mu sync.Mutex
	db *sql.DB // nil while there is no database
}

// Open checks the database at path, if there is one. Nothing is created until the first
// write. A database that is corrupt, newer or another program's is refused, untouched.
func Open(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Every name of one database must find the same locks.
	}
	s := &Store{path: path}
	if _, err := s.connect(ctx, false); err != nil {
		return nil, s.wrap(err)
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

// Read runs do on one consistent view. With no database there is nothing to read, and
// do is not called.
func (s *Store) Read(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, false, do)
}

// Write runs do in a transaction, and has it on disk before returning nil.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, true, do)
}

func (s *Store) transact(ctx context.Context, write bool, do func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return context.Cause(ctx)
	}
	// A transaction is brief, and one cut short could not say whether it committed.
	ctx = context.WithoutCancel(ctx)
	db, err := s.connect(ctx, write)
	if db == nil {
		return s.wrap(err)
	}
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: !write})
	if err != nil {
		return s.wrap(err)
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to roll back.
	if err := do(&Tx{tx: tx, wrap: s.wrap}); err != nil {
		return err
	}
	return s.wrap(tx.Commit())
}

// connect returns the database at the current version, or nil if there is none and
// create is false.
func (s *Store) connect(ctx context.Context, create bool) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, nil
		}
		if err := s.createFile(); err != nil {
			return nil, err
		}
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.path, RawQuery: connection}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	version, err := check(ctx, db)
	if err == nil && version == 0 && !create {
		return nil, db.Close()
	}
	if err == nil && version < len(migrations()) {
		err = s.migrate(ctx, db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.db = db
	return db, nil
}

// createFile makes an empty database that only its owner can read.
func (s *Store) createFile() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state %s: %w", s.path, explain(err))
}
