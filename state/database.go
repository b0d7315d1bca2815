package state

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	_ "modernc.org/sqlite" // Registers the driver.
)

// These options keep SQLite from creating the file, and make every commit reach the disk before it returns.
const connectionOptions = "mode=rw&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)&_pragma=temp_store(MEMORY)"

// database is the pool of connections to one file. The store's mutex guards it.
type database struct {
	source *sql.DB
	idle   []*connection
	// lent counts the connections that are in use.
	lent int
	// opened describes the files as they were when the connections opened them.
	opened files
	// logged says that the write-ahead log had writes in it when it was last looked at.
	logged bool
	// migrated says that the database is ready for writes.
	migrated bool
}

func (db *database) take() (*connection, error) {
	if last := len(db.idle) - 1; last >= 0 {
		conn := db.idle[last]
		db.idle = db.idle[:last]
		db.lent++
		return conn, nil
	}
	conn, err := db.source.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	db.lent++
	return &connection{conn: conn, statements: map[string]*sql.Stmt{}}, nil
}

func (db *database) put(conn *connection) {
	db.idle = append(db.idle, conn)
	db.lent--
}

// use lends do a connection, and takes it back.
func (db *database) use(do func(*connection) error) error {
	conn, err := db.take()
	if err != nil {
		return err
	}
	defer db.put(conn)
	defer conn.rollback()
	return do(conn)
}

func (db *database) close() error {
	var errs []error
	for _, conn := range db.idle {
		errs = append(errs, conn.close())
	}
	return errors.Join(append(errs, db.source.Close())...)
}

// borrow returns a connection to the database that is at the path now. For a write, it first creates and
// migrates the database. For a read, it returns nil if there is no database.
func (s *Store) borrow(write bool) (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	now, err := s.look()
	if err != nil {
		return nil, err
	}
	// If the file is the same but has been written to, reopen it only while no connection is in use. The
	// write was usually a checkpoint, but it may have been someone restoring a copy.
	if s.db != nil && (now.replace(s.db.opened) || now.modify(s.db.opened) && s.db.lent == 0) {
		if err := s.closeDatabase(); err != nil {
			return nil, err
		}
	}
	if s.db == nil && !now.empty() {
		if err := s.openDatabase(); err != nil {
			return nil, err
		}
	}
	if write && (s.db == nil || !s.db.migrated) {
		if err := s.prepareForWrites(); err != nil {
			return nil, err
		}
	}
	if s.db == nil {
		return nil, nil
	}
	return s.db.take()
}

func (s *Store) giveBack(conn *connection) {
	conn.rollback()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db.put(conn)
}

// wasReplaced reports whether the open database is no longer the one at the path.
func (s *Store) wasReplaced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := s.look()
	return err != nil || now.replace(s.db.opened)
}

// look returns the files as they are now. It also records whether the open database's write-ahead log has
// writes in it.
func (s *Store) look() (files, error) {
	now, err := statFiles(s.path)
	if err == nil && s.db != nil && !now.replace(s.db.opened) {
		s.db.opened.log, s.db.opened.index = now.log, now.index
		s.db.logged = now.log != nil && now.log.Size() > 0
	}
	return now, err
}

// openDatabase opens the file and checks it. It only reads.
func (s *Store) openDatabase() error {
	before, err := statFiles(s.path)
	if err != nil {
		return err
	}
	source, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.path, RawQuery: connectionOptions}).String())
	if err != nil {
		return err
	}
	db := &database{source: source, opened: files{main: before.main}}
	err = db.use(func(conn *connection) (err error) {
		db.migrated, err = check(conn, before.main)
		return err
	})
	if err != nil {
		return errors.Join(err, db.close())
	}
	s.db = db
	_, err = s.look()
	return err
}

// closeDatabase closes the open database without harming one that has taken its place.
func (s *Store) closeDatabase() error {
	if s.db == nil {
		return nil
	}
	if s.db.lent > 0 {
		return errBusy
	}
	err := s.dropStaleLog()
	if errors.Is(err, errBusy) {
		return err
	}
	err = errors.Join(err, s.db.close())
	s.db = nil
	return err
}

// Settle moves the content of the write-ahead log into the database's file, unless the state is in use. That
// file is then the whole state, so it can be copied, or overwritten with a copy. A process that keeps a Store
// open for a long time should call Settle now and then.
func (s *Store) Settle() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := s.look()
	if err != nil || s.db == nil || !s.db.logged && !now.replace(s.db.opened) {
		return s.wrap(err)
	}
	err = s.closeDatabase() // SQLite moves the log's content when the last connection of any process closes.
	if errors.Is(err, errBusy) {
		return nil
	}
	return s.wrap(err)
}
