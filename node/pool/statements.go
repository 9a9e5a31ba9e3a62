package pool

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"hesper/crdt"
	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/event"
)

// statementDoc is each machine's document of statements, keyed KIND/KEY.
const statementDoc = "statements"

// Statement is something a machine has said, signed and for good.
type Statement[T any] struct {
	Author api.MachineID
	Key    string
	Value  T
}

// Statements is all that any machine has said of one kind. A statement cannot
// be changed or withdrawn, and is kept after its author has left the pool.
// Any member can say anything: judge a statement before acting on it.
type Statements[T any] struct {
	ledger *ledger
	prefix string
}

// StatementsOf returns the statements of a kind, such as "claim".
func StatementsOf[T any](p *Pool, kind string) Statements[T] {
	return Statements[T]{p.ledger, kind + "/"}
}

// Make makes a statement, which is on disk when it returns. Repeating one is
// harmless; giving a key another value fails as [api.Exists].
func (s Statements[T]) Make(key string, value T) error {
	return s.MakeAll(map[string]T{key: value})
}

// MakeAll makes several statements that every reader gets together.
func (s Statements[T]) MakeAll(values map[string]T) error {
	encoded := map[string]json.RawMessage{}
	for key, value := range values {
		raw, err := json.Marshal(value)
		if err != nil {
			return err
		}
		encoded[s.prefix+key] = raw
	}
	return s.ledger.say(encoded)
}

// List returns the statements whose keys start with prefix, by key and author.
func (s Statements[T]) List(prefix string) (found []Statement[T]) {
	for _, raw := range s.ledger.list(s.prefix + prefix) {
		if statement, ok := s.decode(raw); ok {
			found = append(found, statement)
		}
	}
	return found
}

// Watch calls f for each new statement, this machine's too, once List would
// return it. f may make statements, may be called concurrently and must not block.
func (s Statements[T]) Watch(f func(Statement[T])) (stop func()) {
	return s.ledger.added.Subscribe(func(raw rawStatement) {
		if statement, ok := s.decode(raw); ok {
			f(statement)
		}
	})
}

func (s Statements[T]) decode(raw rawStatement) (Statement[T], bool) {
	key, ok := strings.CutPrefix(raw.Key, s.prefix)
	statement := Statement[T]{Author: raw.Author, Key: key}
	return statement, ok && json.Unmarshal(raw.Value, &statement.Value) == nil
}

type rawStatement = Statement[json.RawMessage]

func compareStatements(a, b rawStatement) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Author, b.Author))
}

// ledger keeps the first value that it ever saw of each author's key, whatever
// the author does to its document later.
type ledger struct {
	db    *sql.DB
	docs  *crdt.Store
	added event.Topic[rawStatement]
	stop  func()

	// writing serialises additions, so that mu is never held during I/O.
	writing sync.Mutex
	mu      sync.RWMutex
	sorted  []rawStatement
}

func openLedger(db *sql.DB, docs *crdt.Store) (*ledger, error) {
	l := &ledger{db: db, docs: docs}
	own := map[string]any{}
	var s rawStatement
	dest := []any{&s.Author, &s.Key, (*[]byte)(&s.Value)}
	err := sqlite.Each(db, "SELECT author, key, value FROM statements ORDER BY key, author", nil, dest, func() error {
		l.sorted = append(l.sorted, s)
		if s.Author == l.self() {
			own[s.Key] = s.Value
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// This writes nothing unless the documents were lost.
	if err := docs.Update(l.doc(), own); err != nil {
		return nil, err
	}
	l.stop, err = docs.Follow(statementDoc, l.follow)
	return l, err
}

func (l *ledger) self() api.MachineID { return api.MachineID(l.docs.Self()) }
func (l *ledger) doc() crdt.Doc       { return crdt.Ledger(l.docs.Self(), statementDoc) }

func (l *ledger) follow(e crdt.Event) {
	if e.Doc != crdt.Ledger(e.Doc.Owner, statementDoc) {
		return
	}
	if err := l.add(api.MachineID(e.Doc.Owner), e.Values, func([]rawStatement) error { return nil }); err != nil {
		slog.Error("cannot store statements", "author", e.Doc.Owner, "err", err)
	}
}

func (l *ledger) say(values map[string]json.RawMessage) error {
	return l.add(l.self(), values, func(fresh []rawStatement) error {
		for key, value := range values {
			if old, ok := l.find(l.self(), key); ok && !bytes.Equal(old, value) {
				return api.Errorf(api.Exists, "this machine has already made another statement %q", key)
			}
		}
		writes := map[string]any{}
		for _, s := range fresh {
			writes[s.Key] = s.Value
		}
		return l.docs.Update(l.doc(), writes)
	})
}

// add keeps those of an author's values that are new, if before agrees.
func (l *ledger) add(author api.MachineID, values map[string]json.RawMessage, before func(fresh []rawStatement) error) error {
	l.writing.Lock()
	var fresh []rawStatement
	for key, value := range values {
		if _, known := l.find(author, key); !known && value != nil {
			fresh = append(fresh, rawStatement{author, key, value})
		}
	}
	err := before(fresh)
	if err != nil || fresh == nil {
		l.writing.Unlock()
		return err
	}
	// The documents have them now, so they count even if this copy fails.
	err = sqlite.Transact(l.db, func(tx *sql.Tx) error {
		for _, s := range fresh {
			if _, err := tx.Exec("INSERT OR IGNORE INTO statements VALUES (?, ?, ?)", s.Author, s.Key, []byte(s.Value)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		slog.Warn("cannot keep a copy of statements", "err", err)
	}
	slices.SortFunc(fresh, compareStatements)
	l.mu.Lock()
	l.sorted = append(l.sorted, fresh...)
	slices.SortFunc(l.sorted, compareStatements)
	l.mu.Unlock()
	l.writing.Unlock()
	for _, s := range fresh {
		l.added.Publish(s)
	}
	return nil
}

func (l *ledger) find(author api.MachineID, key string) (json.RawMessage, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if i, ok := slices.BinarySearchFunc(l.sorted, rawStatement{Author: author, Key: key}, compareStatements); ok {
		return l.sorted[i].Value, true
	}
	return nil, false
}

// span returns the statements under a prefix, with mu held.
func (l *ledger) span(prefix string) []rawStatement {
	from, _ := slices.BinarySearchFunc(l.sorted, rawStatement{Key: prefix}, compareStatements)
	to, _ := slices.BinarySearchFunc(l.sorted, rawStatement{Key: prefix + "\xff"}, compareStatements)
	return l.sorted[from:to]
}

func (l *ledger) list(prefix string) []rawStatement {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Clone(l.span(prefix))
}
