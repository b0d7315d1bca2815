package state

import (
	"context"
	"database/sql"
	"errors"
)

// connection is one SQLite connection, with the statements that it has compiled. One
// goroutine uses it at a time. It never waits for a lock: see [Store.whenFree].
type connection struct {
	conn          *sql.Conn
	statements    map[string]*sql.Stmt
	inTransaction bool
}

func (c *connection) prepare(text string) (*sql.Stmt, error) {
	if statement, ok := c.statements[text]; ok {
		return statement, nil
	}
	statement, err := c.conn.PrepareContext(context.Background(), text)
	if err == nil {
		c.statements[text] = statement
	}
	return statement, err
}

func (c *connection) exec(text string, args ...any) (sql.Result, error) {
	statement, err := c.prepare(text)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

// scan reads the one row of a query that has no arguments.
func (c *connection) scan(text string, into ...any) error {
	statement, err := c.prepare(text)
	if err != nil {
		return err
	}
	return statement.QueryRow().Scan(into...)
}

// begin starts a transaction, and returns the database's format. Reading the format also fixes the
// transaction's view of the database. A write transaction takes the database's lock at once, so what it reads
// is still true when it commits.
func (c *connection) begin(write bool) (format int, err error) {
	statement := "BEGIN"
	if write {
		statement = "BEGIN IMMEDIATE"
	}
	if _, err := c.exec(statement); err != nil {
		return 0, err
	}
	c.inTransaction = true
	err = c.scan("PRAGMA user_version", &format)
	return format, err
}

func (c *connection) commit() error {
	_, err := c.exec("COMMIT")
	c.inTransaction = err != nil
	return err
}

// rollengines the transaction, if there is one.
func (c *connection) rollback() {
	if c.inTransaction {
		_, _ = c.exec("ROLLBACK") // It fails if an error has rolled the transaction back already.
	}
	c.inTransaction = false
}

func (c *connection) close() error {
	var errs []error
	for _, statement := range c.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, c.conn.Close())...)
}
