package crdt

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"hesper/crdt/sqlite"
)

// A change's id is its document's id << 32 plus its place in the epoch, so a
// document's changes are one range, in an order that Automerge has accepted.
const schema = `
CREATE TABLE documents (id INTEGER PRIMARY KEY, doc BLOB NOT NULL, position BLOB NOT NULL);
CREATE TABLE changes (id INTEGER PRIMARY KEY, signed BLOB NOT NULL);
CREATE TABLE entries (doc INTEGER, key TEXT, value BLOB NOT NULL, PRIMARY KEY (doc, key)) WITHOUT ROWID;
CREATE TABLE strikes (hash BLOB PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID`

var errDamaged = errors.New("a stored change is damaged")

// disk is the database. Store.mu serialises it, so it needs one connection and
// prepares each statement once.
type disk struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func openDisk(path string) (*disk, error) {
	db, err := sqlite.Open(path, schema)
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	k := &disk{db, conn, map[string]*sql.Stmt{}}
	// What is deleted from a document must leave the file too.
	if err := k.pragma("secure_delete = ON; PRAGMA fullfsync = ON"); err != nil {
		return nil, errors.Join(err, k.close())
	}
	return k, nil
}

func (k *disk) close() error {
	var errs []error
	for _, stmt := range k.statements {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, k.conn.Close(), k.db.Close())...)
}

// pragma is not prepared, since SQLite acts on some pragmas while preparing them.
func (k *disk) pragma(setting string) error {
	_, err := k.conn.ExecContext(context.Background(), "PRAGMA "+setting)
	return err
}

func (k *disk) prepared(query string) (*sql.Stmt, error) {
	if stmt := k.statements[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := k.conn.PrepareContext(context.Background(), query)
	if err == nil {
		k.statements[query] = stmt
	}
	return stmt, err
}

func (k *disk) exec(query string, args ...any) error {
	stmt, err := k.prepared(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
}

// each scans every row of a query into dest and calls row.
func (k *disk) each(query string, args, dest []any, row func() error) error {
	stmt, err := k.prepared(query)
	if err != nil {
		return err
	}
	return sqlite.EachOf(stmt, args, dest, row)
}

func (k *disk) transact(do func() error) error {
	err := k.exec("BEGIN IMMEDIATE")
	if err != nil {
		return err
	}
	if err = do(); err == nil {
		err = k.exec("COMMIT")
	}
	if err != nil {
		_ = k.exec("ROLLBACK") // fails if SQLite has already rolled back
	}
	return err
}

// durably makes the transactions of do survive a power cut.
func (k *disk) durably(do func() error) error {
	if err := k.pragma("synchronous = FULL"); err != nil {
		return err
	}
	defer func() { _ = k.pragma("synchronous = NORMAL") }() // failing leaves it safer
	return do()
}

func (k *disk) documents() (map[Doc]*document, error) {
	docs := map[Doc]*document{}
	var row int64
	var id, at []byte
	err := k.each("SELECT id, doc, position FROM documents", nil, []any{&row, &id, &at}, func() error {
		dec := decoder{rest: append(id, at...)}
		d := &document{Doc: dec.doc(), row: row}
		d.moveTo(dec.position())
		docs[d.Doc] = d
		return dec.finish()
	})
	return docs, err
}

func (k *disk) get(d *document, key string) (value []byte, err error) {
	err = k.each("SELECT value FROM entries WHERE doc = ? AND key = ?", []any{d.row, key}, []any{&value}, func() error { return nil })
	return value, err
}

func (k *disk) list(d *document, prefix string) (values, error) {
	all := values{}
	var key string
	var value []byte
	// No UTF-8 holds the byte 0xff.
	err := k.each("SELECT key, value FROM entries WHERE doc = ? AND key >= ? AND key < ?",
		[]any{d.row, prefix, prefix + "\xff"}, []any{&key, &value}, func() error {
			all[key] = json.RawMessage(value)
			return nil
		})
	return all, err
}

// changes returns those of d that lie beyond a position. With errDamaged it
// returns the ones before the damage.
func (k *disk) changes(d *document, beyond position) ([]*change, error) {
	var changes []*change
	var signed []byte
	err := k.each("SELECT signed FROM changes WHERE id >= ? AND id < ? ORDER BY id",
		[]any{d.row << 32, (d.row + 1) << 32}, []any{&signed}, func() error {
			c, err := parseChange(signed)
			if err != nil {
				return fmt.Errorf("%w: %w", errDamaged, err)
			}
			if !beyond.has(c) {
				changes = append(changes, c)
			}
			return nil
		})
	return changes, err
}

// authorsSince lists who wrote the changes of d that follow self's last one.
func (k *disk) authorsSince(d *document, self Author) ([]Author, error) {
	var authors []Author
	var key []byte
	err := k.each("SELECT substr(signed, 1, 32) FROM changes WHERE id >= ? AND id < ? GROUP BY 1 ORDER BY max(id)",
		[]any{d.row << 32, (d.row + 1) << 32}, []any{&key}, func() error {
			if authors = append(authors, AuthorOf(key)); AuthorOf(key) == self {
				authors = nil
			}
			return nil
		})
	return authors, err
}

// commit moves d to a position: it keeps its first changes, adds the given
// ones, and writes vals.
func (k *disk) commit(d *document, at position, first int, changes []*change, vals values) error {
	row := d.row
	err := k.transact(func() error {
		var err error
		if row == 0 {
			err = k.each("INSERT INTO documents (doc, position) VALUES (?, ?) RETURNING id",
				[]any{appendDoc(nil, d.Doc), appendPosition(nil, at)}, []any{&row}, func() error { return nil })
		} else {
			err = k.exec("UPDATE documents SET position = ? WHERE id = ?", appendPosition(nil, at), row)
		}
		next := row<<32 + int64(first)
		if err == nil {
			err = k.exec("DELETE FROM changes WHERE id >= ? AND id < ?", next, (row+1)<<32)
		}
		if err != nil {
			return err
		}
		for i, c := range changes {
			if err := k.exec("INSERT INTO changes VALUES (?, ?)", next+int64(i), c.signed); err != nil {
				return err
			}
		}
		return k.put(row, vals)
	})
	if err == nil {
		d.row = row
	}
	return err
}

func (k *disk) put(row int64, vals values) (err error) {
	for key, value := range vals {
		if value == nil {
			err = k.exec("DELETE FROM entries WHERE doc = ? AND key = ?", row, key)
		} else {
			err = k.exec("INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", row, key, []byte(value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *disk) strike(h hash) error {
	return k.exec("INSERT INTO strikes VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", h[:])
}

func (k *disk) struck(times int) (map[hash]bool, error) {
	held := map[hash]bool{}
	var h []byte
	err := k.each("SELECT hash FROM strikes WHERE count >= ? AND length(hash) = 32", []any{times}, []any{&h}, func() error {
		held[hash(h)] = true
		return nil
	})
	return held, err
}
