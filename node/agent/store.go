package agent

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/settings"
)

// The texts are apart because they can be large and seldom change.
const schema = `
CREATE TABLE agents (id TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE texts (id TEXT PRIMARY KEY, task TEXT NOT NULL, result TEXT NOT NULL, recipe BLOB NOT NULL)`

type store struct {
	db  *sql.DB
	put *sql.Stmt
}

func openStore(path string) (*store, error) {
	db, err := sqlite.Open(path, schema)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	put, err := db.Prepare(`REPLACE INTO agents VALUES (?, ?)`)
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &store{db, put}, nil
}

func (s *store) load() ([]Record, error) {
	var records []Record
	var record, recipe []byte
	var task, result string
	dest := []any{&record, &task, &result, &recipe}
	err := sqlite.Each(s.db, `SELECT record, task, result, recipe FROM agents JOIN texts USING (id)`, nil, dest, func() error {
		var r Record
		r.Task, r.Result = task, result
		if err := json.Unmarshal(record, &r); err != nil {
			return err
		}
		if err := json.Unmarshal(recipe, &r.Recipe); err != nil {
			return err
		}
		r.Recipe.Name = r.Profile
		records = append(records, r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// save stores r, and with texts its task, result and recipe too.
func (s *store) save(r Record, texts bool) error {
	small := r
	small.Task, small.Result = "", ""
	record, err := json.Marshal(small)
	if err != nil {
		return err
	}
	if !texts {
		_, err := s.put.Exec(r.ID, record)
		return err
	}
	recipe, err := json.Marshal(r.Recipe)
	if err != nil {
		return err
	}
	return sqlite.Transact(s.db, func(tx *sql.Tx) error {
		if _, err := tx.Stmt(s.put).Exec(r.ID, record); err != nil {
			return err
		}
		_, err := tx.Exec(`REPLACE INTO texts VALUES (?, ?, ?, ?)`, r.ID, r.Task, r.Result, recipe)
		return err
	})
}

func (s *store) remove(id api.AgentID) error {
	return sqlite.Transact(s.db, func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM agents WHERE id = ?1; DELETE FROM texts WHERE id = ?1`, id)
		return err
	})
}

// spareFile, in an agent's folder, is a copy of its record from the last time
// that what it needs for a resume changed. It is read only if the database is lost.
const spareFile = "record.json"

type spare struct {
	Version int              `json:"version"`
	Record  Record           `json:"record"`
	Recipe  settings.Profile `json:"recipe"`
}

func needsSpare(old, r Record) bool {
	return old.Run != r.Run || old.Want != r.Want || old.Session != r.Session || old.Task != r.Task || old.Used != r.Used ||
		old.Closed != r.Closed || old.Suspended != r.Suspended
}

func saveSpare(folder string, r Record) error {
	r.Result = ""
	data, err := json.Marshal(spare{1, r, r.Recipe})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, spareFile), data, 0o600)
}

// restore fills an empty database from the spares below root.
func (s *store) restore(root string) (records []Record, err error) {
	paths, _ := fs.Glob(os.DirFS(root), "*/"+spareFile)
	for _, path := range paths {
		var kept spare
		if data, err := os.ReadFile(filepath.Join(root, path)); err != nil || json.Unmarshal(data, &kept) != nil || kept.Version != 1 {
			continue
		}
		kept.Recipe.Name = kept.Record.Profile
		kept.Record.Follow(kept.Recipe)
		if err := s.save(kept.Record, true); err != nil {
			return nil, err
		}
		records = append(records, kept.Record)
	}
	return records, nil
}
