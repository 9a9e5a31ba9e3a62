package crdt

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"
)

// Event reports changed keys of one document. Watchers share it and must not
// modify it.
type Event struct {
	Doc Doc
	// Values holds the keys' present values, nil for a deleted key. It may
	// repeat a value, and is empty if only the version has changed.
	Values  map[string]json.RawMessage
	Version uint64
}

// Identity is news about this machine's own key.
type Identity int

const (
	// Restored means the pool had changes from this machine that it had lost, as
	// after a restore from backup. Its Owned documents have been republished as
	// it holds them, and its Ledgers have caught up.
	Restored Identity = iota + 1
	// Twin means that another live machine has the same key. One of them must
	// take a new key and pair again.
	Twin
)

// maxBacklog is how many events wait for a watcher before later ones are merged.
const maxBacklog = 4096

// watcher runs callbacks in order on its own goroutine. Store.mu guards its queues.
type watcher struct {
	prefix     string
	onEvent    func(Event)
	onIdentity func(Identity)

	events   []Event
	merged   map[Doc]Event // follows events
	identity Identity
	wake     chan struct{}
	stopped  chan struct{}
	stop     func()
}

// Watch calls fn for each local or remote change to a document whose name
// starts with prefix. Calls come in order, on a goroutine of their own, and may
// use the store. A watcher that is far behind gets a document's events merged.
// After stop, only a call that is under way completes.
func (s *Store) Watch(prefix string, fn func(Event)) (stop func()) {
	w := &watcher{prefix: prefix, onEvent: fn}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.register(w)
	return s.start(w)
}

// Follow is Watch, but first calls fn with the whole content of each matching
// document, before it returns.
func (s *Store) Follow(prefix string, fn func(Event)) (stop func(), err error) {
	if err := s.lock(); err != nil {
		return nil, err
	}
	var present []Event
	for _, id := range s.named(prefix) {
		content, err := s.disk.list(s.docs[id], "")
		if err != nil {
			s.mu.Unlock()
			return nil, err
		}
		present = append(present, Event{id, content, s.docs[id].version})
	}
	w := &watcher{prefix: prefix, onEvent: fn}
	s.register(w)
	s.mu.Unlock()
	for _, e := range present {
		fn(e)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.start(w), nil
}

// OnIdentity calls fn, as Watch does, when this machine finds that it was
// restored from a backup or has a twin.
func (s *Store) OnIdentity(fn func(Identity)) (stop func()) {
	w := &watcher{onIdentity: fn}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.register(w)
	return s.start(w)
}

func (s *Store) register(w *watcher) {
	w.wake, w.stopped = make(chan struct{}, 1), make(chan struct{})
	w.stop = sync.OnceFunc(func() { close(w.stopped) })
	s.watchers[w] = struct{}{}
}

func (s *Store) start(w *watcher) (stop func()) {
	if !s.closed {
		s.work.Go(func() { s.deliver(w) })
	}
	return w.stop
}

func (s *Store) deliver(w *watcher) {
	for {
		select {
		case <-w.wake:
		case <-w.stopped:
			s.mu.Lock()
			delete(s.watchers, w)
			s.mu.Unlock()
			return
		}
		s.mu.Lock()
		events, merged, identity := w.events, w.merged, w.identity
		w.events, w.merged, w.identity = nil, nil, 0
		s.mu.Unlock()
		for _, e := range merged {
			events = append(events, e)
		}
		for _, e := range events {
			if w.running() {
				w.onEvent(e)
			}
		}
		if identity != 0 && w.running() {
			w.onIdentity(identity)
		}
	}
}

func (w *watcher) running() bool {
	select {
	case <-w.stopped:
		return false
	default:
		return true
	}
}

func (s *Store) notify(e Event) {
	for w := range s.watchers {
		if w.onEvent != nil && strings.HasPrefix(e.Doc.Name, w.prefix) {
			w.enqueue(e)
			signal(w.wake)
		}
	}
}

func (w *watcher) enqueue(e Event) {
	if len(w.events) < maxBacklog {
		w.events = append(w.events, e)
		return
	}
	if w.merged == nil {
		w.merged = map[Doc]Event{}
	}
	all := w.merged[e.Doc].Values
	if all == nil {
		all = values{}
	}
	maps.Copy(all, e.Values)
	w.merged[e.Doc] = Event{e.Doc, all, e.Version}
}

func (s *Store) notifyIdentity(id Identity) {
	for w := range s.watchers {
		if w.onIdentity != nil {
			w.identity = max(w.identity, id)
			signal(w.wake)
		}
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default: // already due
	}
}
