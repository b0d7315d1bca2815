package state

import (
	"database/sql"
	"encoding/json"
)

// Tx is a transaction. It is valid only inside the function that it was passed to.
type Tx struct {
	conn *connection
	wrap func(error) error
}

// exec returns how many rows the statement changed.
func (t *Tx) exec(statement string, args ...any) (int64, error) {
	result, err := t.conn.exec(statement, args...)
	if err != nil {
		return 0, t.wrap(err)
	}
	return result.RowsAffected()
}

// query returns one T for each row. Columns lists the places in a T that a row fills.
func query[T any](t *Tx, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	prepared, err := t.conn.prepare(statement)
	if err != nil {
		return nil, t.wrap(err)
	}
	rows, err := prepared.Query(args...)
	if err != nil {
		return nil, t.wrap(err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, t.wrap(err)
		}
		all = append(all, row)
	}
	return all, t.wrap(rows.Err())
}

func oneColumn[T any](value *T) []any { return []any{value} }

// jsonColumn scans JSON text into the value that it points to.
type jsonColumn struct{ into any }

func (c jsonColumn) Scan(column any) error {
	var text sql.NullString
	if err := text.Scan(column); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.into)
}
