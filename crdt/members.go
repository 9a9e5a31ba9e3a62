package crdt

import (
	"errors"
	"slices"
)

// SetMembers says whose changes to accept; until it is called, nobody's. The
// function is called with no lock of the store held.
//
// Anyone else's change is accepted only as an ancestor of a member's change, so
// that edits made on top of a revoked machine's work do not stall.
func (s *Store) SetMembers(member func(Author) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.member = member
}

func (s *Store) isMember(a Author) bool {
	s.mu.Lock()
	member := s.member
	s.mu.Unlock()
	return a == s.self || member(a)
}

// MembersChanged must follow each admission and revocation. It fetches what new
// members wrote, and vouches for what revoked ones had written here, which the
// rest of the pool would otherwise never accept. It does not block.
func (s *Store) MembersChanged() {
	if s.lock() != nil {
		return
	}
	defer s.mu.Unlock()
	for sess := range s.sessions {
		sess.rescreen = true
	}
	s.askAll()
	for id := range s.docs {
		if id.Kind != KindShared {
			continue
		}
		s.work.Go(func() {
			if err := s.vouch(id); err != nil && !errors.Is(err, ErrClosed) {
				s.log.Error("cannot vouch for a revoked machine's changes", "doc", id, "err", err)
			}
		})
	}
}

func (s *Store) vouch(id Doc) error {
	if err := s.lock(); err != nil {
		return err
	}
	authors, err := s.disk.authorsSince(s.document(id), s.self)
	s.mu.Unlock()
	if err != nil || !slices.ContainsFunc(authors, func(a Author) bool { return !s.isMember(a) }) {
		return err
	}
	return s.edit(id, func(d *document) error {
		r, err := s.load(d)
		if err != nil {
			return err
		}
		return s.extend(d, r, nil)
	})
}

// admissible keeps the members' changes and their ancestors. The changes are in
// causal order.
func (s *Store) admissible(changes []*change) []*change {
	members, needed := map[Author]bool{}, map[hash]bool{}
	var kept []*change
	for _, c := range slices.Backward(changes) {
		if _, known := members[c.author]; !known {
			members[c.author] = s.isMember(c.author)
		}
		if members[c.author] || needed[c.hash] {
			kept = append(kept, c)
			for _, dep := range c.deps {
				needed[dep] = true
			}
		}
	}
	slices.Reverse(kept)
	return kept
}
