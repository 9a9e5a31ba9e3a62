package crdt

import "time"

// fetchPatience is how long a peer may take to answer before the next is asked.
const fetchPatience = 30 * time.Second

// fetch is a document being caught up. One peer is asked at a time, so that a
// machine which joins many gets each document once.
type fetch struct {
	asked  *session
	timer  *time.Timer
	offers map[*session]position
}

// offer notes that a peer holds doc up to the given position.
func (s *Store) offer(sess *session, doc Doc, theirs position) {
	f := s.fetches[doc]
	if f == nil {
		f = &fetch{offers: map[*session]position{}}
		s.fetches[doc] = f
	}
	// Pushes that could not be applied each name only their own changes.
	if earlier, ok := f.offers[sess]; ok && earlier.epoch == theirs.epoch {
		for a, seq := range earlier.seqs {
			theirs.seqs[a] = max(theirs.seqs[a], seq)
		}
	}
	f.offers[sess] = theirs
	if f.asked == nil {
		s.askNext(doc, f)
	}
}

func (s *Store) askNext(doc Doc, f *fetch) {
	if f.timer != nil {
		f.timer.Stop()
	}
	ours := s.document(doc).at
	for sess, theirs := range f.offers {
		delete(f.offers, sess)
		if ours.covers(theirs) {
			continue
		}
		f.asked = sess
		f.timer = time.AfterFunc(fetchPatience, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.answered(sess, doc)
		})
		sess.queue = appendPlace(sess.queue, frameWant, doc, ours)
		signal(sess.wake)
		return
	}
	delete(s.fetches, doc)
}

func (s *Store) answered(sess *session, doc Doc) {
	if f := s.fetches[doc]; f != nil && f.asked == sess {
		s.askNext(doc, f)
	}
}

func (s *Store) abandonFetches(sess *session) {
	for doc, f := range s.fetches {
		delete(f.offers, sess)
		s.answered(sess, doc)
	}
}
