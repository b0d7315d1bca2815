package state

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// applicationID is "SHLD", by which SQLite's header tells our databases from others.
const applicationID = 0x53484c44

const recovery = "it was left untouched: move it aside or pass another --state, and holds are read back from their markers"

// A migration is never edited once released. A database's user_version counts those it has had.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // Only a malformed pattern fails.
	return names
}

// check returns the database's version, which is 0 if it is empty. It only reads.
func check(ctx context.Context, db *sql.DB) (int, error) {
	var application, version, tables int
	var integrity string
	err := db.QueryRowContext(ctx, `
		SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), (SELECT * FROM pragma_quick_check LIMIT 1)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables, &integrity)
	switch {
	case err != nil:
		return 0, err
	case application != applicationID && (application != 0 || version != 0 || tables != 0):
		return 0, errors.New("this is another program's database, and was left untouched: pass another --state")
	case version > len(migrations()):
		return 0, fmt.Errorf("the database has format %d and this sandhold reads up to %d, so it was left untouched: upgrade sandhold",
			version, len(migrations()))
	case integrity != "ok":
		return 0, fmt.Errorf("the database is corrupt (%s); %s", integrity, recovery)
	}
	return version, nil
}

// migrate brings the database to the current version, all the way or not at all.
func (s *Store) migrate(ctx context.Context, db *sql.DB) error {
	// SQLite does not wait its turn to switch to WAL, so first runs take turns here.
	lock, err := s.lock(ctx, "migration")
	if err != nil {
		return err
	}
	defer lock.Unlock()

	version, err := check(ctx, db)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to roll back.
	for i, name := range migrations()[version:] {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return err
		}
		stamp := fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d;", applicationID, version+i+1)
		if _, err := tx.ExecContext(ctx, string(script)+stamp); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return tx.Commit()
}

// explain adds what to do about the SQLite errors that a user can do something about.
func explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() & 0xff { // The low byte is the primary result code.
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("the database is corrupt (%w); %s", err, recovery)
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fmt.Errorf("%w: check its disk and permissions, or pass another --state", err)
	}
	return err
}
