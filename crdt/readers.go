package crdt

// SetReaders says which documents a peer may be sent; by default, all. The
// function is called with no lock of the store held, and its answers stand
// until the next MembersChanged.
func (s *Store) SetReaders(reader func(peer Author, doc Doc) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reader = reader
}

// screen decides what sess may be sent, where that is open or may have changed.
// A document that has become readable is announced.
func (s *Store) screen(sess *session) {
	s.mu.Lock()
	reader := s.reader
	var open []Doc
	if sess.rescreen || len(sess.readable) != len(s.docs) {
		for id := range s.docs {
			if _, known := sess.readable[id]; !known || sess.rescreen {
				open = append(open, id)
			}
		}
	}
	sess.rescreen = false
	s.mu.Unlock()

	for _, id := range open {
		may := reader(sess.peer, id)
		s.mu.Lock()
		if could, known := sess.readable[id]; known && may && !could {
			sess.announce[id] = struct{}{}
		}
		sess.readable[id] = may
		s.mu.Unlock()
	}
}

// unscreened reports whether screen has yet to decide on a document.
func (s *Store) unscreened(sess *session, id Doc) bool {
	_, known := sess.readable[id]
	return !known && s.docs[id] != nil
}
