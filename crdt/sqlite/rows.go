package sqlite

import (
	"database/sql"
	"errors"
)

// ErrEnough ends [Each] or [EachOf] early, without an error, when a row returns it.
var ErrEnough = errors.New("enough rows")

// Each is like [EachOf] for a query that is not worth keeping prepared.
func Each(db *sql.DB, query string, args, dest []any, row func() error) error {
	stmt, err := db.Prepare(query)
	if err != nil {
		return err
	}
	defer stmt.Close()
	return EachOf(stmt, args, dest, row)
}

// EachOf scans every row of a query into dest and then calls row, unless it is nil.
func EachOf(stmt *sql.Stmt, args, dest []any, row func() error) error {
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err = rows.Scan(dest...); err == nil && row != nil {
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
