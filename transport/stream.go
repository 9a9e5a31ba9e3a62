package transport

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

// protocolPrefix starts the name of every protocol that a Host serves.
const protocolPrefix = "/hesper/"

// ErrOffline reports that there is no connection to a member.
var ErrOffline = errors.New("not connected")

// Stream is a two-way byte stream to a member.
type Stream struct {
	raw network.Stream
	// rw is raw, behind a protocol negotiation that may be unfinished.
	rw     io.ReadWriter
	peer   ID
	better <-chan struct{}
}

// Open starts a stream on the best path to a member. It costs no round trip.
func (h *Host) Open(ctx context.Context, id ID, protocol string) (*Stream, error) {
	l, best := h.bestPath(id)
	if best == nil {
		return nil, ErrOffline
	}
	better := l.betterThan(best)
	s, err := openOn(ctx, best.conn, protocol)
	if err != nil {
		return nil, err
	}
	s.peer, s.better = id, better
	return s, nil
}

func (h *Host) bestPath(id ID) (*link, *path) {
	p, _ := id.Peer()
	if l := h.linkTo(p); l != nil {
		return l, l.best()
	}
	return nil, nil
}

// betterThan returns a channel that is closed once p has been superseded.
func (l *link) betterThan(p *path) <-chan struct{} {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	if p.relayed() && l.state.Online && !l.state.Relayed {
		already := make(chan struct{})
		close(already)
		return already
	}
	return p.better
}

func openOn(ctx context.Context, conn network.Conn, name string) (*Stream, error) {
	raw, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	lazy := multistream.NewMSSelect(raw, protocol.ID(name))
	if err = raw.SetProtocol(protocol.ID(name)); err == nil {
		err = lazy.Flush()
	}
	if err != nil {
		_ = raw.Reset()
		return nil, err
	}
	return &Stream{raw: raw, rw: lazy}, nil
}

// serve is the one door for every incoming stream.
func (h *Host) serve(raw network.Stream) {
	switch raw.Protocol() {
	case helloProtocol:
		h.answerHello(raw)
	case pairProtocol:
		h.answerPairing(raw)
	default:
		l := h.linkTo(raw.Conn().RemotePeer())
		if l == nil {
			_ = raw.Reset()
			return
		}
		p := l.awaitPath(raw.Conn())
		if p == nil {
			_ = raw.Reset()
			return
		}
		h.cfg.OnStream(string(raw.Protocol()), &Stream{raw: raw, rw: raw, peer: l.id, better: l.betterThan(p)})
	}
}

// awaitPath covers the moment in which a member's first stream overtakes its
// answer to our hello.
func (l *link) awaitPath(conn network.Conn) *path {
	timeout := time.After(helloTimeout)
	for {
		l.h.mu.Lock()
		changed := l.pathsChanged
		l.h.mu.Unlock()
		if p := l.pathOn(conn); p != nil {
			return p
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-l.ctx.Done():
			return nil
		}
	}
}

// Peer is the machine at the other end, as proved by Noise.
func (s *Stream) Peer() ID { return s.peer }

// Better is closed when this stream is relayed and a direct path has appeared.
// The stream keeps working; one opened afterwards takes the new path.
func (s *Stream) Better() <-chan struct{} { return s.better }

func (s *Stream) Read(p []byte) (int, error)  { return s.rw.Read(p) }
func (s *Stream) Write(p []byte) (int, error) { return s.rw.Write(p) }

// CloseWrite lets the other end read to EOF.
func (s *Stream) CloseWrite() error { return s.raw.CloseWrite() }

// Close ends the stream. What was written is still delivered.
func (s *Stream) Close() error { return s.raw.Close() }

// Reset aborts the stream in both directions.
func (s *Stream) Reset() error { return s.raw.Reset() }

// SetDeadline works as it does for a net.Conn.
func (s *Stream) SetDeadline(t time.Time) error { return s.raw.SetDeadline(t) }

// SetReadDeadline works as it does for a net.Conn.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.raw.SetReadDeadline(t) }

// SetWriteDeadline works as it does for a net.Conn.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.raw.SetWriteDeadline(t) }
