package sqlite

import (
	"database/sql"
	"errors"
)

// ErrEnough, returned for a row, ends [Each] or [Scan] early without an error.
var ErrEnough = errors.New("enough rows")

// Each runs a query that has no arguments, and reads its rows as [Scan] does.
func Each(db *sql.DB, query string, dest []any, row func() error) error {
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	return Scan(rows, dest, row)
}

// Scan reads every row into dest and then calls row, unless it is nil. It closes rows.
func Scan(rows *sql.Rows, dest []any, row func() error) error {
	defer rows.Close()
	for rows.Next() {
		err := rows.Scan(dest...)
		if err == nil && row != nil {
			err = row()
		}
		if errors.Is(err, ErrEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}
