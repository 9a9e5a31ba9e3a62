package crdt

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

// Options adjust a Store.
type Options struct {
	Log *slog.Logger // nil means slog.Default
}

// Store holds one machine's copies of the pool's documents. It is safe for
// concurrent use.
type Store struct {
	key  ed25519.PrivateKey
	self Author
	log  *slog.Logger
	work sync.WaitGroup

	// mu guards all that follows. It is never held while writing to a stream or
	// calling out, so neither a sleeping peer nor a callback can stall a write.
	mu         sync.Mutex
	closed     bool
	disk       *disk
	quarantine *quarantine
	docs       map[Doc]*document
	member     func(Author) bool
	reader     func(Author, Doc) bool

	loaded  map[*document]*replica
	garbage int
	sweeper *time.Timer

	watchers map[*watcher]struct{}
	sessions map[*session]struct{}
	fetches  map[Doc]*fetch
	// contested holds the epochs that this process began in answer to changes
	// that bore its key but were not its own.
	contested map[uint64]struct{}
	twin      bool
}

// document is what is always in memory of a document.
type document struct {
	Doc
	row     int64 // 0 until stored
	at      position
	version uint64 // the fingerprint of Doc and at
	actor   actor
}

func (d *document) moveTo(at position) {
	d.at, d.version = at, fingerprint(appendPosition(appendDoc(nil, d.Doc), at))
}

// Open opens or creates the store at path. The key signs this machine's changes.
func Open(path string, key ed25519.PrivateKey, opts Options) (*Store, error) {
	s := &Store{
		key:       key,
		self:      AuthorOf(ed25519.PublicKey(key[ed25519.SeedSize:])),
		log:       cmp.Or(opts.Log, slog.Default()),
		member:    func(Author) bool { return false },
		reader:    func(Author, Doc) bool { return true },
		loaded:    map[*document]*replica{},
		watchers:  map[*watcher]struct{}{},
		sessions:  map[*session]struct{}{},
		fetches:   map[Doc]*fetch{},
		contested: map[uint64]struct{}{},
	}
	var err error
	if s.disk, err = openDisk(path); err != nil {
		return nil, fmt.Errorf("open documents: %w", err)
	}
	if s.docs, err = s.disk.documents(); err == nil {
		s.quarantine, err = openQuarantine(path+"-applying", s.disk, s.log)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open documents in %s: %w", path, err), s.disk.close())
	}
	s.sweeper = time.AfterFunc(idleUnload, s.sweep)
	s.sweeper.Stop()
	return s, nil
}

// Close ends every sync and watch and waits for them. A watcher must not call it.
func (s *Store) Close() error {
	if s.lock() != nil {
		return nil
	}
	s.closed = true
	s.sweeper.Stop()
	for sess := range s.sessions {
		sess.end(ErrClosed)
	}
	for w := range s.watchers {
		w.stop()
	}
	s.mu.Unlock()
	s.work.Wait()
	return errors.Join(s.quarantine.close(), s.disk.close())
}

// lock takes mu unless the store is closed.
func (s *Store) lock() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return ErrClosed
	}
	return nil
}

// Self returns the author of this store's changes.
func (s *Store) Self() Author { return s.self }

// document returns the state of id. A new one is listed once it is committed.
func (s *Store) document(id Doc) *document {
	if d := s.docs[id]; d != nil {
		return d
	}
	return &document{Doc: id}
}

// Get decodes the value of key into v and reports whether there is one.
func (s *Store) Get(doc Doc, key string, v any) (bool, error) {
	if err := s.lock(); err != nil {
		return false, err
	}
	value, err := s.disk.get(s.document(doc), key)
	s.mu.Unlock()
	if err == nil && value != nil {
		err = json.Unmarshal(value, v)
	}
	if err != nil {
		return false, fmt.Errorf("read %q in %s: %w", key, doc, err)
	}
	return value != nil, nil
}

// List returns the values whose keys start with prefix.
func (s *Store) List(doc Doc, prefix string) (map[string]json.RawMessage, error) {
	if err := s.lock(); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return s.disk.list(s.document(doc), prefix)
}

// Docs returns the documents whose names start with prefix, by name and owner.
func (s *Store) Docs(prefix string) []Doc {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.named(prefix)
}

func (s *Store) named(prefix string) []Doc {
	var docs []Doc
	for id := range s.docs {
		if strings.HasPrefix(id.Name, prefix) {
			docs = append(docs, id)
		}
	}
	slices.SortFunc(docs, func(a, b Doc) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Kind, b.Kind))
	})
	return docs
}

// Version is equal wherever and whenever a document holds the same changes, and
// 0 if it is unknown. Versions have no order.
func (s *Store) Version(doc Doc) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.document(doc).version
}

// commit stores changes that r has taken, then tells peers and watchers. In a
// new epoch, vals is the whole content. from is nil for a local write.
func (s *Store) commit(d *document, r *replica, e epoch, changes []*change, vals values, from *session) error {
	if e != d.at.epoch {
		old, err := s.disk.list(d, "")
		if err != nil {
			return err
		}
		vals = difference(old, vals)
	}
	at := d.at.with(e, changes)
	store := func() error { return s.disk.commit(d, at, len(r.hashes)-len(changes), changes, vals) }
	var err error
	if from == nil && d.Kind != KindOwned {
		err = s.disk.durably(store)
	} else {
		err = store()
	}
	if err != nil {
		return fmt.Errorf("store a change of %s: %w", d.Doc, err)
	}
	d.moveTo(at)
	s.docs[d.Doc] = d
	s.push(d, changes, from)
	s.notify(Event{Doc: d.Doc, Values: vals, Version: d.version})
	s.keep(d, r)
	return nil
}

// difference returns the writes that turn old into next.
func difference(old, next values) values {
	diff := values{}
	for key := range old {
		if next[key] == nil {
			diff[key] = nil
		}
	}
	for key, value := range next {
		if !bytes.Equal(old[key], value) {
			diff[key] = value
		}
	}
	return diff
}

// discard forgets a replica that has taken changes which were not stored.
func (s *Store) discard(d *document) {
	s.unload(d)
	d.actor = actor{}
}

// repair drops the stored changes of d from the first damaged one on. The
// values stay, and the pool sends the changes again.
func (s *Store) repair(d *document, intact []*change) error {
	s.log.Error("a stored change is damaged", "doc", d.Doc, "kept", len(intact))
	s.discard(d)
	if d.Kind == KindOwned && d.Owner == s.self {
		return s.roll(d, d.at.epoch, nil)
	}
	at := position{}
	if d.Kind != KindOwned {
		at = at.with(epoch{}, intact)
	} else {
		intact = nil // the next epoch to arrive replaces every value
	}
	if err := s.disk.commit(d, at, len(intact), nil, nil); err != nil {
		return err
	}
	d.moveTo(at)
	s.askAll()
	return nil
}
