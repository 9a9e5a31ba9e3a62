package crdt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// maxQueued bounds the pushes that wait for one peer. Past it the peer is
	// told only which documents have changed, and asks when it is ready.
	maxQueued = 4 << 20
	// maxPending bounds each table that a peer can make grow.
	maxPending = 1 << 16
)

// session is one stream to a peer. Store.mu guards all that it has to send.
type session struct {
	peer Author
	end  context.CancelCauseFunc
	wake chan struct{}

	queue     []byte           // frames
	announce  map[Doc]struct{} // documents to send a frameHave for
	wants     map[Doc]position // the peer's requests
	digestDue bool
	readable  map[Doc]bool // see screen
	rescreen  bool
	// links are the machines that the peer has streams to. What came from one
	// of those is not forwarded, so in a full mesh each change travels once.
	links map[Author]struct{}
}

// Sync exchanges documents with the store at the other end of stream, which
// calls Sync too, and then passes changes on as they happen, those of third
// machines included. The caller has authenticated the peer as a member.
//
// It closes the stream and returns when ctx ends, the stream fails, the store
// closes or the peer sends something forged (ErrRefused). An orderly end by the
// peer returns nil. An idle stream carries nothing.
func (s *Store) Sync(ctx context.Context, peer Author, stream io.ReadWriteCloser) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	sess := &session{
		peer: peer, end: end, wake: make(chan struct{}, 1), digestDue: true, readable: map[Doc]bool{},
		announce: map[Doc]struct{}{}, wants: map[Doc]position{}, links: map[Author]struct{}{},
	}
	if err := s.join(sess); err != nil {
		return errors.Join(err, stream.Close())
	}
	defer s.work.Done()

	var both sync.WaitGroup
	both.Go(func() { end(s.send(ctx, sess, stream)) })
	both.Go(func() { end(s.receive(sess, bufio.NewReader(stream))) })
	<-ctx.Done()
	_ = stream.Close() // only to unblock both; the cause is known
	both.Wait()
	s.leave(sess)
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return fmt.Errorf("sync with %.8s: %w", string(peer), err)
	}
	return nil
}

func (s *Store) join(sess *session) error {
	if sess.peer.publicKey() == nil {
		return fmt.Errorf("sync with %q: not a machine id", sess.peer)
	}
	if err := s.lock(); err != nil {
		return err
	}
	defer s.mu.Unlock()
	for other := range s.sessions {
		sess.queue = appendLink(sess.queue, other.peer, true)
		other.queue = appendLink(other.queue, sess.peer, true)
		signal(other.wake)
	}
	s.sessions[sess] = struct{}{}
	s.work.Add(1)
	signal(sess.wake)
	return nil
}

func (s *Store) leave(sess *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, sess)
	s.abandonFetches(sess)
	linked := false
	for other := range s.sessions {
		linked = linked || other.peer == sess.peer
	}
	for other := range s.sessions {
		other.queue = appendLink(other.queue, sess.peer, linked)
	}
	// The others have held back what this stream was expected to bring.
	s.askAll()
}

// askAll has every peer say what it holds that differs from this store.
func (s *Store) askAll() {
	for sess := range s.sessions {
		sess.digestDue = true
		signal(sess.wake)
	}
}

// push queues changes just committed for the peers that will not get them otherwise.
func (s *Store) push(d *document, changes []*change, from *session) {
	var frames []byte
	for sess := range s.sessions {
		if from != nil {
			if _, linked := sess.links[from.peer]; linked || sess == from {
				continue
			}
		}
		if frames == nil {
			frames = appendBatch(nil, batch{d.Doc, d.at.epoch, changes}, 0)
		}
		// A large batch is catching up, which the peer may have done elsewhere.
		if !sess.readable[d.Doc] || len(sess.queue)+len(frames) > maxQueued || from != nil && len(frames) > frameTarget {
			sess.announce[d.Doc] = struct{}{}
		} else {
			sess.queue = append(sess.queue, frames...)
		}
		signal(sess.wake)
	}
}

func (s *Store) digest() *digest {
	var sum digest
	for id, d := range s.docs {
		sum[bucketOf(id)] ^= d.version
	}
	return &sum
}

func (s *Store) send(ctx context.Context, sess *session, w io.Writer) error {
	for {
		select {
		case <-sess.wake:
		case <-ctx.Done():
			return nil
		}
		s.screen(sess)
		frames, err := s.outgoing(sess)
		if err == nil && len(frames) > 0 {
			_, err = w.Write(frames)
		}
		if err != nil {
			return err
		}
	}
}

// outgoing takes what is due. It answers one request at a time, so that pushes
// do not wait behind a long catch-up.
func (s *Store) outgoing(sess *session) ([]byte, error) {
	if err := s.lock(); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	frames := sess.queue
	if sess.digestDue {
		frames = appendDigest(frames, s.digest())
	}
	for id := range sess.announce {
		if sess.readable[id] {
			frames = appendPlace(frames, frameHave, id, s.docs[id].at)
		}
		if !s.unscreened(sess, id) {
			delete(sess.announce, id)
		}
	}
	sess.queue, sess.digestDue = nil, false

	for id, theirs := range sess.wants {
		signal(sess.wake)
		if s.unscreened(sess, id) {
			continue
		}
		delete(sess.wants, id)
		if !sess.readable[id] {
			return appendBatch(frames, batch{doc: id}, flagAnswer), nil
		}
		answer, err := s.beyond(s.docs[id], theirs)
		return appendBatch(frames, answer, flagAnswer), err
	}
	return frames, nil
}

// beyond returns the changes that a store at the given position lacks.
func (s *Store) beyond(d *document, theirs position) (batch, error) {
	b := batch{doc: d.Doc, epoch: d.at.epoch}
	if theirs.covers(d.at) {
		return b, nil
	}
	if theirs.epoch != d.at.epoch {
		theirs = position{}
	}
	changes, err := s.disk.changes(d, theirs)
	if errors.Is(err, errDamaged) {
		s.unload(d)
		_, err = s.load(d) // repairs
		if errors.Is(err, errDamaged) {
			return b, nil
		}
	}
	b.changes = changes
	return b, err
}
