// Package index is History's database: a row for each machine's copy of each
// conversation, the text that this machine holds, and a full-text index of it.
// All of it derives from transcripts and from other machines, so a damaged
// database is thrown away and filled again.
package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"hesper/crdt/sqlite"
	"hesper/node/event"
)

// The ascii tokenizer only splits: fold has done the rest.
const schema = `
CREATE TABLE copies (
	row INTEGER PRIMARY KEY, id TEXT NOT NULL, machine TEXT NOT NULL, updated INTEGER NOT NULL, listed INTEGER NOT NULL,
	kind TEXT NOT NULL, project TEXT NOT NULL, dir TEXT NOT NULL, session TEXT NOT NULL,
	agent TEXT, parent TEXT, subagent_of TEXT, shard TEXT NOT NULL,
	unpublished INTEGER NOT NULL, behind INTEGER NOT NULL, unmirrored INTEGER NOT NULL, data BLOB NOT NULL,
	UNIQUE (id, machine));
CREATE INDEX copies_updated ON copies (updated, id, listed, subagent_of);
CREATE INDEX copies_session ON copies (session);
CREATE INDEX copies_agent ON copies (agent) WHERE agent IS NOT NULL;
CREATE INDEX copies_parent ON copies (parent) WHERE parent IS NOT NULL;
CREATE INDEX copies_subagent ON copies (subagent_of) WHERE subagent_of IS NOT NULL;
CREATE INDEX copies_unpublished ON copies (shard) WHERE unpublished;
CREATE INDEX copies_behind ON copies (machine, updated) WHERE behind;
CREATE TABLE chunks (id INTEGER PRIMARY KEY, first INTEGER NOT NULL, usage BLOB, entries BLOB, text TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', contentless_delete = 1, tokenize = 'ascii');
INSERT INTO words (words, rank) VALUES ('hashsize', 8388608), ('automerge', 8), ('pgsz', 4000);
CREATE TABLE notes (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID`

var errDamaged = errors.New("a stored row is damaged")

// Index is safe for concurrent use. Readers never wait for a writer.
type Index struct {
	// Changed is raised after each write.
	Changed event.Signal
	// Emptied tells that the database was found damaged and is now empty.
	Emptied event.Topic[struct{}]

	path    string
	writing sync.Mutex
	// mu is held for reading during every use of db, and for writing to replace it.
	mu         sync.RWMutex
	db         *sql.DB
	statements *sync.Map
}

// Open opens or creates the index at path.
func Open(path string) (*Index, error) {
	x := &Index{path: path}
	err := x.open()
	if sqlite.Damaged(err) {
		err = x.recreate(err)
	}
	return x, err
}

func (x *Index) open() error {
	db, err := sqlite.Open(x.path, schema)
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(3)
	x.db, x.statements = db, &sync.Map{}
	return nil
}

func (x *Index) recreate(cause error) error {
	slog.Error("the history index is damaged; rebuilding it", "err", cause)
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.RemoveAll(x.path + suffix); err != nil {
			return err
		}
	}
	return x.open()
}

// Close waits for running calls.
func (x *Index) Close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.db.Close()
}

// use runs do on the database, and replaces it if do finds it damaged.
func (x *Index) use(do func(*sql.DB) error) error {
	x.mu.RLock()
	db := x.db
	err := do(db)
	x.mu.RUnlock()
	if !sqlite.Damaged(err) && !errors.Is(err, errDamaged) {
		return err
	}
	x.mu.Lock()
	if x.db == db {
		_ = db.Close() // it is being thrown away
		err = errors.Join(err, x.recreate(err))
	}
	x.mu.Unlock()
	x.Emptied.Publish(struct{}{})
	return fmt.Errorf("the history index was damaged and is being rebuilt; try again: %w", err)
}

// View reads one state of the index.
type View struct {
	x  *Index
	tx *sql.Tx
}

// Read calls do with a view that lasts until it returns.
func Read[T any](x *Index, do func(*View) (T, error)) (result T, err error) {
	err = x.use(func(db *sql.DB) error {
		tx, err := db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		result, err = do(&View{x, tx})
		return err
	})
	return result, err
}

// Write calls do in a transaction.
func (x *Index) Write(do func(*Tx) error) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	changed := false
	err := x.use(func(db *sql.DB) error {
		return sqlite.Transact(db, func(tx *sql.Tx) error {
			t := &Tx{View: View{x, tx}, words: map[int64]wordChange{}}
			// What is deleted from History must leave the file too.
			if _, err := tx.Exec("PRAGMA secure_delete = ON"); err != nil {
				return err
			}
			if err := do(t); err != nil {
				return err
			}
			changed = t.changed
			return t.flushWords()
		})
	})
	if changed {
		x.Changed.Raise()
	}
	return err
}

func (v *View) prepared(query string) (*sql.Stmt, error) {
	cached, _ := v.x.statements.Load(query)
	stmt, known := cached.(*sql.Stmt)
	if !known {
		var err error
		if stmt, err = v.x.db.Prepare(query); err != nil {
			return nil, err
		}
		v.x.statements.Store(query, stmt)
	}
	return v.tx.Stmt(stmt), nil
}

func (v *View) exec(query string, args ...any) error {
	stmt, err := v.prepared(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
}

// each scans every row of a query into dest and then calls row, unless it is nil.
func (v *View) each(query string, args, dest []any, row func() error) error {
	stmt, err := v.prepared(query)
	if err != nil {
		return err
	}
	return sqlite.EachOf(stmt, args, dest, row)
}
