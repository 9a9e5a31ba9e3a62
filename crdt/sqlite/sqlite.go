// Package sqlite opens Hesper's databases: private, write-ahead logged, and
// versioned by the number of migrations they have had.
package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// ErrNewer means that a later version of Hesper wrote the database.
var ErrNewer = errors.New("written by a newer Hesper: update this one")

// Open opens or creates the database at path and applies the migrations that
// it lacks, each in a transaction. Released migrations never change.
//
// A commit survives a crash of the process. Use [Durably] where it must also
// survive a loss of power.
func Open(path string, migrations ...string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// SQLite gives its side files the mode of this one. An existing file is
	// not opened, as closing it would drop this process's locks on it.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close()
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{
		"_txlock": {"immediate"},
		// A busy database may fill the page caches of all connections, and the
		// driver's allocator takes twice a page's size for each.
		"_pragma": {"busy_timeout(30000)", "cache_size(-512)", "journal_mode(WAL)", "synchronous(NORMAL)", "journal_size_limit(4194304)", "checkpoint_fullfsync(1)"},
	}.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	if err := migrate(db, migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

func migrate(db *sql.DB, migrations []string) error {
	var version int
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version < 0 || version > len(migrations) {
		return fmt.Errorf("format %d is %w", version, ErrNewer)
	}
	for ; version < len(migrations); version++ {
		err := Transact(db, func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s;\nPRAGMA user_version = %d", migrations[version], version+1))
			return err
		})
		if err != nil {
			return fmt.Errorf("migrate to format %d: %w", version+1, err)
		}
	}
	return nil
}

// Transact runs do in a transaction, which commits if do returns nil.
func Transact(db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Durably returns once every commit so far is on the disk itself.
func Durably(db *sql.DB) error {
	_, err := db.Exec("PRAGMA wal_checkpoint(FULL)")
	return err
}

// Damaged reports whether err says that a database file is corrupt.
func Damaged(err error) bool {
	var e *driver.Error
	if !errors.As(err, &e) {
		return false
	}
	primary := e.Code() & 0xff
	return primary == codes.SQLITE_CORRUPT || primary == codes.SQLITE_NOTADB
}

// IsDamaged reads the whole database at path, if there is one, for corruption.
func IsDamaged(path string) bool {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw"}).String())
	if err != nil {
		return false
	}
	defer db.Close()
	var verdict string
	err = db.QueryRow("PRAGMA quick_check(1)").Scan(&verdict)
	return Damaged(err) || err == nil && verdict != "ok"
}
