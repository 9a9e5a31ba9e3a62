package opencode

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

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
	err = readDatabase(ctx, Database(at), func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM session WHERE id = ?)`, conversation).Scan(&exists)
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("read %s: %w", Database(at), err)
	}
	return exists, nil
}
