package transport

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"hesper/transport/frame"
)

// Window is the time in which strangers may call to pair, one at a time.
type Window struct {
	h    *Host
	name string
	// busy is guarded by Host.mu. While it is set, at most one caller is in
	// callers or being served.
	busy    bool
	callers chan caller
}

type caller struct {
	stream network.Stream
	first  pairMessage
}

// OpenWindow lets strangers call, and announces name on the local network.
func (h *Host) OpenWindow(name string) (*Window, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.window != nil {
		return nil, errors.New("a pairing window is already open")
	}
	h.window = &Window{h: h, name: name, callers: make(chan caller, 1)}
	h.announce.raise()
	return h.window, nil
}

// Close shuts the window and hangs up on every stranger.
func (w *Window) Close() {
	w.h.mu.Lock()
	w.h.window = nil
	w.h.mu.Unlock()
	w.h.announce.raise()
	for _, p := range w.h.p2p.Network().Peers() {
		w.h.dropStranger(p)
	}
}

// Accept waits for a caller and takes it as far as the code. Any error but
// ctx's is a failed attempt, after which Accept may be called again.
func (w *Window) Accept(ctx context.Context, offer func() json.RawMessage) (*Pairing, error) {
	var c caller
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case c = <-w.callers:
	}
	h, from := w.h, c.stream.Conn().RemotePeer()
	end := h.beginPairing(from)
	p := &Pairing{Peer: idOfPeer(from), stream: &Stream{raw: c.stream, rw: c.stream}, release: func() {
		h.mu.Lock()
		w.busy = false
		h.mu.Unlock()
		end()
	}}
	if err := p.step(ctx, func() error { return p.openerRounds(p.stream, h.self, h.wire(), c.first, offer()) }); err != nil {
		_ = p.stream.CloseWrite()
		p.linger(nil)
		p.Close()
		return nil, err
	}
	return p, nil
}

func (h *Host) answerPairing(s network.Stream) {
	_ = s.SetReadDeadline(time.Now().Add(stepTimeout))
	var first pairMessage
	if frame.Read(s, &first) != nil || idOfPeer(s.Conn().RemotePeer()) == "" {
		_ = s.Reset()
		return
	}
	_ = s.SetReadDeadline(time.Time{})
	h.mu.Lock()
	w := h.window
	taken := w != nil && !w.busy
	if taken {
		w.busy = true
		w.callers <- caller{s, first}
	}
	h.mu.Unlock()
	if !taken {
		_ = frame.Write(s, pairMessage{Closed: w == nil, Busy: w != nil})
		_ = s.Close()
	}
}

// beginPairing keeps the connection to p out of the hands of its link, which
// would greet it before the other side has admitted us.
func (h *Host) beginPairing(p peer.ID) (end func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pairing = p
	return func() {
		h.mu.Lock()
		h.pairing = ""
		if l := h.links[p]; l != nil {
			l.refused = false
			l.wake.raise()
			l.hurry.raise()
		}
		h.mu.Unlock()
		h.dropStranger(p)
	}
}

func (h *Host) isPairing(p peer.ID) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pairing == p
}

// hangUp closes a connection unless a pairing may need it: a former member
// that pairs again is calling as a member at the same time.
func (h *Host) hangUp(conn network.Conn) {
	h.mu.Lock()
	needed := h.window != nil || h.pairing == conn.RemotePeer()
	h.mu.Unlock()
	if !needed {
		_ = conn.Close()
	}
}

func (h *Host) dropStranger(p peer.ID) {
	h.mu.Lock()
	stranger := h.links[p] == nil && h.relays[p] == nil && h.pairing != p && !h.borrowed[p]
	h.mu.Unlock()
	if stranger {
		_ = h.p2p.Network().ClosePeer(p)
	}
}
