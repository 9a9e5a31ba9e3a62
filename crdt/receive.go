package crdt

import (
	"errors"
	"fmt"
	"io"
)

// receive handles a peer's messages until the stream fails. It never writes, so
// two stores cannot block each other.
func (s *Store) receive(sess *session, r io.Reader) error {
	var partial []*change
	size := 0
	for {
		frame, err := readFrame(r)
		if err != nil {
			return err
		}
		m, err := parseMessage(frame)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		if m.kind != frameChanges {
			if err := s.control(sess, m); err != nil {
				return err
			}
			continue
		}
		partial = append(partial, m.batch.changes...)
		if size += len(frame); size > maxBatch {
			return fmt.Errorf("%w: the changes of %s are %w", ErrRefused, m.batch.doc, ErrTooLarge)
		}
		if m.flags&flagMore != 0 {
			continue
		}
		m.batch.changes, partial, size = partial, nil, 0
		if err := s.take(sess, m.batch, m.flags&flagAnswer != 0); err != nil {
			return err
		}
	}
}

func (s *Store) take(sess *session, b batch, answer bool) error {
	theirs := position{}.with(b.epoch, b.changes)
	held := s.heldCount()
	err := s.accept(b, sess)
	gap := errors.Is(err, errGap)
	if err != nil && !gap {
		return err
	}
	// An answer lacks nothing, so asking again helps only if this one was
	// dropped for a change that has since been quarantined.
	again := gap && (!answer || s.heldCount() > held)
	if !answer && !again {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if again {
		s.offer(sess, b.doc, theirs)
	}
	if answer {
		s.answered(sess, b.doc)
	}
	return nil
}

func (s *Store) heldCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.quarantine.held)
}

func (s *Store) control(sess *session, m message) error {
	doc := m.batch.doc
	if m.kind == frameHave && doc.Kind != KindShared && !s.isMember(doc.Owner) {
		return nil
	}
	if err := s.lock(); err != nil {
		return err
	}
	defer s.mu.Unlock()
	switch m.kind {
	case frameDigest:
		if ours := s.digest(); *ours != *m.digest {
			for id := range s.docs {
				if b := bucketOf(id); ours[b] != m.digest[b] {
					sess.announce[id] = struct{}{}
				}
			}
			signal(sess.wake)
		}
	case frameHave:
		s.offer(sess, doc, m.at)
	case frameWant:
		sess.wants[doc] = m.at
		signal(sess.wake)
	case frameLink:
		if m.linked {
			sess.links[m.peer] = struct{}{}
		} else {
			delete(sess.links, m.peer)
		}
	}
	if max(len(sess.wants), len(sess.links), len(s.fetches)) > maxPending {
		return fmt.Errorf("%w: more than %d open requests", ErrRefused, maxPending)
	}
	return nil
}
