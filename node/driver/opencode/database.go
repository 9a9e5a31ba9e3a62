package opencode

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"time"

	_ "modernc.org/sqlite" // OpenCode keeps its conversations in SQLite
)

// readDatabase runs do in a transaction on OpenCode's database, again if
// OpenCode opened or closed it meanwhile.
//
// OpenCode exits with "database is locked" if it starts while an ordinary
// reader is rebuilding the log's index, so these reads take no exclusive lock.
// do must start afresh each time that it is called.
func readDatabase(ctx context.Context, path string, do func(*sql.Tx) error) (err error) {
	for attempt := range 4 {
		time.Sleep(time.Duration(attempt) * 20 * time.Millisecond)
		if err = readOnce(ctx, path, do); err == nil || ctx.Err() != nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, sql.ErrNoRows) {
			break
		}
	}
	return err
}

func readOnce(ctx context.Context, path string, do func(*sql.Tx) error) error {
	before, err := os.Stat(path)
	if err != nil {
		return err
	}
	options := "mode=ro&_pragma=busy_timeout(10000)"
	_, noLog := os.Stat(path + "-wal")
	if noLog != nil {
		options += "&immutable=1"
	} else if _, err := os.Stat(path + "-shm"); err == nil {
		options += "&readonly_shm=1"
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	err = do(tx)
	if after, gone := os.Stat(path); noLog != nil && gone == nil && !after.ModTime().Equal(before.ModTime()) {
		return errors.New("the database changed while it was read")
	}
	return err
}
