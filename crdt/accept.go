package crdt

import (
	"errors"
	"fmt"
	"slices"
)

// batch is a run of one document's changes in causal order.
type batch struct {
	doc     Doc
	epoch   epoch
	changes []*change
}

// errGap means that a batch builds on changes which have not arrived.
var errGap = errors.New("earlier changes are missing")

// accept verifies, merges and stores what a peer sent.
func (s *Store) accept(b batch, from *session) error {
	if len(b.changes) == 0 {
		return nil
	}
	if (b.doc.Kind == KindOwned) != (b.epoch != epoch{}) {
		return fmt.Errorf("%w: invalid epoch of %s", ErrRefused, b.doc)
	}
	s.mu.Lock()
	at := s.document(b.doc).at
	s.mu.Unlock()
	b.changes = s.admissible(b.news(at))
	for _, c := range b.changes {
		if err := c.verify(b.doc, b.epoch); err != nil {
			return fmt.Errorf("%w: %s: %w", ErrRefused, b.doc, err)
		}
	}

	if err := s.lock(); err != nil {
		return err
	}
	defer s.mu.Unlock()
	d := s.document(b.doc)
	if b.changes = b.news(d.at); len(b.changes) == 0 {
		return nil
	}
	if d.Kind == KindOwned && d.Owner == s.self {
		return s.contest(d, b.epoch)
	}
	err := s.merge(d, b, from)
	if errors.Is(err, errDamaged) {
		return errGap
	}
	return err
}

// news returns the changes that a store at the given position lacks.
func (b batch) news(at position) []*change {
	switch b.epoch.compare(at.epoch) {
	case -1:
		return nil
	case 0:
		return slices.DeleteFunc(b.changes, at.has)
	}
	return b.changes
}

func (s *Store) merge(d *document, b batch, from *session) error {
	r, err := s.replicaFor(d, b.epoch)
	if err != nil {
		return err
	}
	if d.row == 0 {
		s.unload(d) // commit keeps it, if there is anything to keep
	}
	at := d.at.with(b.epoch, nil)
	var taken []*change
	changed := values{}
	for _, c := range b.changes {
		if s.quarantine.holds(c.hash) || c.seq != at.seqs[c.actor]+1 || !r.hasAll(c.deps) {
			continue
		}
		if err := s.quarantine.watch(c.hash, func() error { return r.apply(b.epoch, c, changed) }); err != nil {
			s.discard(d)
			if !s.quarantine.holds(c.hash) {
				return err
			}
			return errGap // fetch the rest again, without this one
		}
		at.seqs[c.actor] = c.seq
		taken = append(taken, c)
	}
	if len(taken) == 0 || uint64(len(r.hashes)) < b.epoch.base {
		return errGap
	}
	if err := s.commit(d, r, b.epoch, taken, changed, from); err != nil {
		s.discard(d)
		return err
	}
	if d.Kind == KindLedger && d.Owner == s.self {
		s.notifyIdentity(Restored)
	}
	if len(taken) < len(b.changes) {
		return errGap
	}
	return nil
}

func (s *Store) replicaFor(d *document, e epoch) (*replica, error) {
	if e != d.at.epoch {
		return newReplica(), nil
	}
	return s.load(d)
}

// contest answers changes to one of this machine's Owned documents that bear
// its signature but that it does not have: it republishes what it holds above
// them. If they were themselves an answer to such an answer, their author is
// alive. It then answers one last time, so that the twin finds out too.
func (s *Store) contest(d *document, theirs epoch) error {
	if s.twin {
		return nil
	}
	_, s.twin = s.contested[theirs.above]
	if err := s.roll(d, theirs, nil); err != nil {
		s.discard(d)
		return err
	}
	s.contested[d.at.epoch.id] = struct{}{}
	if s.twin {
		s.log.Error("another live machine has this machine's key", "doc", d.Doc)
		s.notifyIdentity(Twin)
	} else {
		s.log.Warn("the pool had later changes from this machine; republished", "doc", d.Doc)
		s.notifyIdentity(Restored)
	}
	return nil
}
