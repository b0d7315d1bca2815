package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// SQLite keeps its write-ahead log, and the log's index, beside the database.
const (
	logSuffix   = "-wal"
	indexSuffix = "-shm"
)

// files describes the three files of one database. A field is nil if that file does not exist.
type files struct{ main, log, index fs.FileInfo }

func statFiles(path string) (files, error) {
	var firstErr error
	stat := func(name string) fs.FileInfo {
		info, err := os.Stat(name)
		if firstErr == nil && !errors.Is(err, fs.ErrNotExist) {
			firstErr = err
		}
		return info
	}
	found := files{main: stat(path), log: stat(path + logSuffix), index: stat(path + indexSuffix)}
	return found, firstErr
}

// empty reports whether there is no database. To SQLite a file of one byte is empty too.
func (f files) empty() bool { return f.main == nil || f.main.Mode().IsRegular() && f.main.Size() <= 1 }

// replace reports whether these files have replaced the earlier ones, so that a connection to the earlier
// files would not see them.
func (f files) replace(earlier files) bool {
	gone := func(was, is fs.FileInfo) bool { return was != nil && !os.SameFile(was, is) }
	return !os.SameFile(earlier.main, f.main) || f.main.Size() < earlier.main.Size() ||
		gone(earlier.log, f.log) || gone(earlier.index, f.index)
}

// modify reports whether the main file has been written to. It assumes that the file has not been replaced.
func (f files) modify(earlier files) bool {
	return f.main.Size() != earlier.main.Size() || !f.main.ModTime().Equal(earlier.main.ModTime())
}

// orphaned reports whether a log has outlived its database.
func (f files) orphaned() bool { return f.empty() && (f.log != nil || f.index != nil) }

// dropStaleLog removes the open database's log if the database has been deleted or replaced. Otherwise SQLite
// would apply that log to the next database, and mix the two.
func (s *Store) dropStaleLog() error {
	now, err := statFiles(s.path)
	if err != nil {
		return err
	}
	if now.orphaned() {
		lock, err := s.tryLock(migrationLock)
		if err != nil {
			return err
		}
		defer lock.Unlock()
		return s.removeOrphans()
	}
	// Leave a log that was empty. It does no harm, and another process may have written to it since.
	if s.db.logged && !os.SameFile(now.main, s.db.opened.main) && os.SameFile(now.log, s.db.opened.log) {
		return remove(s.path+logSuffix, s.path+indexSuffix)
	}
	return nil
}

// removeOrphans removes what is left of a database that was deleted or emptied. It removes the emptied file
// too, because a connection that closes would write its log into that file. The caller has the migration
// lock, so no other process is creating a database.
func (s *Store) removeOrphans() error {
	now, err := statFiles(s.path)
	if err != nil || !now.orphaned() {
		return err
	}
	return remove(s.path, s.path+logSuffix, s.path+indexSuffix)
}

func remove(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// createFile makes an empty database that only its owner can read, unless there is one.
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
