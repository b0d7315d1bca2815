package state

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// applicationID is "SHLD", by which SQLite's header tells our databases from others.
	applicationID = 0x53484c44

	// currentFormat is the database's user_version. Every sandhold refuses a format that is newer than its
	// own, so raise it only to lock earlier versions out. A migration that only adds tables or indexes does
	// not raise it, and earlier versions can then keep sharing the state.
	currentFormat = 1

	// wholeCheckLimit is the size in bytes up to which checking every page costs next to nothing.
	wholeCheckLimit = 256 << 10

	recovery = "it was left untouched: move it aside or pass another --state, and holds are read back from their markers"
)

// Never edit a migration after its release. A hold may be the write that runs a migration, so a migration's
// duration must not depend on the size of the history.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // Only a malformed pattern fails.
	return names
}

// check refuses a database that cannot be used, and reports whether it is ready for writes.
// It leaves a read transaction open.
func check(conn *connection, file fs.FileInfo) (migrated bool, err error) {
	format, err := conn.begin(false)
	if err != nil {
		return false, err
	}
	var application, tables int
	var journal string
	err = errors.Join(
		conn.scan("PRAGMA application_id", &application),
		conn.scan("PRAGMA journal_mode", &journal),
		conn.scan("SELECT count(*) FROM sqlite_schema", &tables))
	switch {
	case err != nil:
		return false, err
	case application != applicationID && (application != 0 || format != 0 || tables != 0):
		return false, errors.New("this is another program's database, and was left untouched: pass another --state")
	case format > currentFormat:
		return false, newerFormat(format)
	case format == 0:
		return false, nil
	}
	if err := checkPages(conn, file.Size()); err != nil {
		return false, err
	}
	applied, err := appliedMigrations(conn)
	return applied >= len(migrations()) && journal == "wal", err
}

func newerFormat(format int) error {
	return fmt.Errorf("the database has format %d and this sandhold reads up to %d, so it was left untouched: upgrade sandhold", format, currentFormat)
}

// checkPages reads all of a small database, and both ends of a large database's main tables. SQLite has
// already checked the header, the length and the schema. Damage anywhere else fails the transaction that runs
// into it.
func checkPages(conn *connection, size int64) error {
	if size > wholeCheckLimit {
		_, err := conn.exec(`SELECT
			(SELECT min(serial) FROM history), (SELECT max(serial) FROM history),
			(SELECT min(name) FROM holds), (SELECT max(name) FROM holds), (SELECT count(*) FROM targets)`)
		return err
	}
	var finding string
	if err := conn.scan("PRAGMA quick_check(1)", &finding); err != nil {
		return err
	}
	if finding != "ok" {
		return fmt.Errorf("the database is corrupt (%s); %s", finding, recovery)
	}
	return nil
}

// appliedMigrations counts the migrations that the database has had. The first migration created the table
// "holds". The second created the table "migrations", which has the count from then on.
func appliedMigrations(conn *connection) (applied int, err error) {
	err = conn.scan("SELECT count(*) FROM sqlite_schema WHERE name IN ('holds', 'migrations')", &applied)
	if err == nil && applied == 2 {
		err = conn.scan("SELECT applied FROM migrations", &applied)
	}
	return applied, err
}

// prepareForWrites creates the database if there is none, and migrates it.
func (s *Store) prepareForWrites() error {
	// Only one process at a time may create or migrate the database. Earlier versions take the same lock.
	lock, err := s.tryLock(migrationLock)
	if err != nil {
		return err
	}
	defer lock.Unlock()

	if s.db == nil {
		if err := s.removeOrphans(); err != nil {
			return err
		}
		if err := s.createFile(); err != nil {
			return err
		}
		if err := s.openDatabase(); err != nil {
			return err
		}
	}
	if err := s.db.use(migrate); err != nil {
		return err
	}
	s.db.migrated = true
	now, err := s.look()
	if err == nil && !now.replace(s.db.opened) {
		s.db.opened = now // The switch to WAL has written to the file.
	}
	return err
}

// migrate brings the database up to date, in one transaction.
func migrate(conn *connection) error {
	if _, err := conn.exec("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	if _, err := conn.begin(true); err != nil {
		return err
	}
	applied, err := appliedMigrations(conn)
	if err != nil || applied >= len(migrations()) {
		return err
	}
	for _, name := range migrations()[applied:] {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := conn.exec(string(script)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	const stamp = "PRAGMA application_id = %d; PRAGMA user_version = %d; UPDATE migrations SET applied = %d"
	if _, err := conn.exec(fmt.Sprintf(stamp, applicationID, currentFormat, len(migrations()))); err != nil {
		return err
	}
	return conn.commit()
}

// resultCode returns SQLite's primary result code, or 0 for any other error.
func resultCode(err error) int {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return 0
	}
	return failure.Code() & 0xff
}

// explain adds what to do about the SQLite errors that a user can do something about.
func explain(err error) error {
	switch resultCode(err) {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("the database is corrupt (%w); %s", err, recovery)
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fmt.Errorf("%w: check its disk and permissions, or pass another --state", err)
	}
	return err
}
