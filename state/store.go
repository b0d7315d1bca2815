// Package state keeps holds, intents and history in SQLite, and locks sandboxes.
//
// It only stores, and decides nothing. The rules are in package reconcile, which is the API to program
// against. Any number of processes may share one state.
package state

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxReaders is how many ordinary reads may run at once. The same number of urgent reads may run beside them.
const maxReaders = 4

var (
	errClosed   = errors.New("it has been closed")
	errReplaced = errors.New("it was deleted or replaced during a write, so that write does not count: run the command again")
)

// Store is one state database. It is safe for concurrent use.
//
// It always works on the file that its path names now. If that file is deleted, emptied
// or replaced, the next transaction goes on with whatever is there.
type Store struct {
	path string

	// An ordinary write acquires writeQueue and then writer. An urgent write skips writeQueue, so at most one
	// ordinary write is ahead of it.
	writeQueue, writer     *semaphore.Weighted
	readers, urgentReaders *semaphore.Weighted
	// indexer lets one goroutine at a time index the history. A second would only repeat the work.
	indexer *semaphore.Weighted

	mu     sync.Mutex
	db     *database // nil while none is open
	closed bool
	// lastWrite is when a write last got the database's lock.
	lastWrite time.Time
}

// Open checks the database at path, if there is one. Nothing is created or migrated until
// the first write. A database that is corrupt, newer or another program's is refused, untouched.
func Open(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Every name of one database must find the same locks.
	}
	s := &Store{
		path:       path,
		writeQueue: semaphore.NewWeighted(1), writer: semaphore.NewWeighted(1), indexer: semaphore.NewWeighted(1),
		readers: semaphore.NewWeighted(maxReaders), urgentReaders: semaphore.NewWeighted(maxReaders),
	}
	if err := s.Read(ctx, func(*Tx) error { return nil }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the database, once the transactions under way have ended.
func (s *Store) Close() error {
	return s.wrap(s.whenFree(context.Background(), time.Now(), func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		return s.closeDatabase()
	}))
}

type urgentKey struct{}

// Urgent returns a context for the work of a hold. Reads with that context have connections of their own, and
// writes with it go before the ordinary writes that are waiting.
func Urgent(ctx context.Context) context.Context {
	return context.WithValue(ctx, urgentKey{}, true)
}

// Read runs do on one consistent view. If there is no database, do is not called. Reads and writes never wait
// for each other.
func (s *Store) Read(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, reading, do)
}

// Write runs do in a transaction, and has it on disk before returning nil.
//
// While another process has the database locked, Write waits until ctx ends, and for 30 s at most. After do
// has been called, Write ignores ctx, because an interrupted transaction could not say whether it had
// committed.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, writing, do)
}

// Probe returns the error that would keep a write from beginning. It writes nothing.
func (s *Store) Probe(ctx context.Context) error {
	return s.transact(Urgent(ctx), probing, func(*Tx) error { return nil })
}

// access is what a transaction may do.
type access uint8

const (
	reading access = iota
	probing        // takes the write lock, but creates and migrates nothing
	writing
)

func (s *Store) transact(ctx context.Context, kind access, do func(*Tx) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	arrived := time.Now()
	for _, place := range s.places(ctx, kind) {
		if place.Acquire(ctx, 1) != nil {
			return s.wrap(gaveUp(ctx))
		}
		defer place.Release(1)
	}
	var conn *connection
	err := s.whenFree(ctx, arrived, func() (err error) {
		conn, err = s.begin(kind)
		return err
	})
	if conn == nil {
		return s.wrap(err)
	}
	defer s.giveBack(conn)
	if err := do(&Tx{conn: conn, wrap: s.wrap}); err != nil || kind != writing {
		return err
	}
	return s.wrap(s.commit(conn))
}

// places returns the semaphores that a transaction must acquire in this process, in order.
func (s *Store) places(ctx context.Context, kind access) []*semaphore.Weighted {
	urgent := ctx.Value(urgentKey{}) != nil
	switch {
	case kind == reading && urgent:
		return []*semaphore.Weighted{s.urgentReaders}
	case kind == reading:
		return []*semaphore.Weighted{s.readers}
	case urgent:
		return []*semaphore.Weighted{s.writer}
	}
	return []*semaphore.Weighted{s.writeQueue, s.writer}
}

// begin tries once to start a transaction. It returns nil if there is nothing to read.
func (s *Store) begin(kind access) (*connection, error) {
	conn, err := s.borrow(kind == writing)
	if conn == nil {
		return nil, err
	}
	format, err := conn.begin(kind != reading)
	if err == nil && format > currentFormat {
		err = newerFormat(format) // A later sandhold has changed it since it was opened.
	}
	if err != nil || format == 0 && kind != writing {
		s.giveBack(conn)
		return nil, err
	}
	if kind != reading {
		s.mu.Lock()
		s.lastWrite = time.Now()
		s.mu.Unlock()
	}
	return conn, nil
}

// commit checks before and after the commit that the database has not been replaced. The first check keeps
// the write out of a log that now belongs to another database. The second keeps a lost write from being
// reported as a success.
func (s *Store) commit(conn *connection) error {
	if s.wasReplaced() {
		return errReplaced
	}
	if err := conn.commit(); err != nil {
		return err
	}
	if s.wasReplaced() {
		return errReplaced
	}
	return nil
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state %s: %w", s.path, explain(err))
}
