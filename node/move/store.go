package move

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"hesper/crdt/sqlite"
)

const schema = `CREATE TABLE kept (kind TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID`

// table stores values of one kind as JSON, by key.
type table[V any] struct {
	db   *sql.DB
	kind string
}

func (t table[V]) get(key string) (value V, found bool, err error) {
	var text []byte
	err = t.db.QueryRow(`SELECT value FROM kept WHERE kind = ? AND key = ?`, t.kind, key).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return value, false, nil
	} else if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err == nil, err
}

func (t table[V]) put(key string, value V) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = t.db.Exec(`REPLACE INTO kept VALUES (?, ?, ?)`, t.kind, key, text)
	}
	if err != nil {
		return fmt.Errorf("store the %s: %w", t.kind, err)
	}
	return nil
}

func (t table[V]) delete(key string) error {
	_, err := t.db.Exec(`DELETE FROM kept WHERE kind = ? AND key = ?`, t.kind, key)
	return err
}

// list returns the values whose keys start with prefix, by key.
func (t table[V]) list(prefix string) ([]V, error) {
	const query = `SELECT value FROM kept WHERE kind = ? AND key >= ? AND key < ? ORDER BY key`
	var values []V
	var text []byte
	err := sqlite.Each(t.db, query, []any{t.kind, prefix, prefix + "\x7f"}, []any{&text}, func() error {
		var value V
		err := json.Unmarshal(text, &value)
		values = append(values, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}
