package opencode

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // OpenCode keeps its conversations in SQLite

	"hesper/node/driver"
)

// Database is the file of OpenCode's conversations.
func Database(at driver.Place) string {
	name := at.Getenv("OPENCODE_DB")
	if filepath.IsAbs(name) {
		return name
	}
	if name == "" {
		name = "opencode.db"
	}
	return filepath.Join(at.Folder("XDG_DATA_HOME", ".local/share"), "opencode", name)
}

// Exists implements driver.Driver.
func (Driver) Exists(ctx context.Context, at driver.Place, conversation string) (exists bool, err error) {
	path := Database(at)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(10000)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return false, err
	}
	defer db.Close()
	if err := db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM session WHERE id = ?)`, conversation).Scan(&exists); err != nil {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	return exists, nil
}
