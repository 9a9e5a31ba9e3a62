package outbox

import (
	"database/sql"
	"encoding/json"

	"hesper/crdt/sqlite"
	"hesper/node/api"
)

const schema = `CREATE TABLE messages (
	place INTEGER PRIMARY KEY AUTOINCREMENT,
	agent TEXT NOT NULL,
	id    TEXT NOT NULL,
	entry BLOB NOT NULL,
	UNIQUE (agent, id))`

type store struct{ db *sql.DB }

func openStore(path string) (store, error) {
	db, err := sqlite.Open(path, schema)
	return store{db}, err
}

func (s store) load(each func(api.AgentID, *entry)) error {
	var id api.AgentID
	var data []byte
	return sqlite.Each(s.db, `SELECT agent, entry FROM messages ORDER BY place`, nil, []any{&id, &data}, func() error {
		e := &entry{}
		if err := json.Unmarshal(data, e); err != nil {
			return err
		}
		each(id, e)
		return nil
	})
}

func (s store) put(id api.AgentID, entries ...*entry) error { return s.change(id, entries, nil) }

// change removes some entries of an agent and then stores others, all or none.
func (s store) change(id api.AgentID, put, remove []*entry) error {
	return sqlite.Transact(s.db, func(tx *sql.Tx) error {
		for _, e := range remove {
			if _, err := tx.Exec(`DELETE FROM messages WHERE agent = ? AND id = ?`, id, e.ID); err != nil {
				return err
			}
		}
		for _, e := range put {
			data, err := api.Marshal(e)
			if err != nil {
				return err
			}
			const upsert = `INSERT INTO messages (agent, id, entry) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET entry = excluded.entry`
			if _, err := tx.Exec(upsert, id, e.ID, []byte(data)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s store) sync() error { return sqlite.Durably(s.db) }
