package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"hesper/transport/frame"
)

const (
	pairProtocol = "/hesper/pair/1"
	// stepTimeout bounds each step of a pairing that waits for no person.
	stepTimeout = 15 * time.Second
	nonceSize   = 32
)

// The ways in which a pairing is turned down.
var (
	ErrDeclinedHere  = errors.New("the pairing was declined here")
	ErrDeclinedThere = errors.New("the other machine declined the pairing")
	ErrNotOpen       = errors.New("that machine is not open for pairing")
	ErrPairingBusy   = errors.New("that machine is in another pairing attempt")

	// errHungUp is all that a stranger gets from a closed machine.
	errHungUp = fmt.Errorf("%w", ErrNotOpen)
)

// A pairing takes three messages before the codes are shown:
//
//	caller → opener: commitment, the hash of the caller's nonce
//	opener → caller: the opener's nonce and offer
//	caller → opener: the caller's nonce and offer
//
// Neither side can choose its nonce after seeing the other's, so a middleman
// makes the two codes equal once in a million attempts.
type pairMessage struct {
	wire
	Commitment []byte          `json:"commitment,omitempty"`
	Busy       bool            `json:"busy,omitempty"`
	Closed     bool            `json:"closed,omitempty"`
	Nonce      []byte          `json:"nonce,omitempty"`
	Offer      json.RawMessage `json:"offer,omitempty"`
}

type verdict struct {
	Yes     bool            `json:"yes"`
	Welcome json.RawMessage `json:"welcome,omitempty"`
}

// Pairing is an attempt that has got as far as a code. Close it.
type Pairing struct {
	Peer ID
	// Code is the six digits that both screens must show.
	Code string
	// Offer is how the other side describes itself.
	Offer json.RawMessage

	stream  *Stream
	release func()
}

func newNonce() []byte {
	nonce := make([]byte, nonceSize)
	_, _ = rand.Read(nonce)
	return nonce
}

func commitTo(nonce []byte) []byte {
	sum := sha256.Sum256(append([]byte("hesper pairing commitment\x00"), nonce...))
	return sum[:]
}

func pairingCode(caller, opener ID, callerNonce, openerNonce []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "hesper pairing code\x00%s%s%s%s", caller, opener, callerNonce, openerNonce))
	return fmt.Sprintf("%06d", binary.BigEndian.Uint64(sum[:])%1_000_000)
}

// callerRounds plays the caller's part up to the code.
func (p *Pairing) callerRounds(rw io.ReadWriter, self ID, ours wire, offer json.RawMessage) error {
	nonce := newNonce()
	if err := frame.Write(rw, pairMessage{wire: ours, Commitment: commitTo(nonce)}); err != nil {
		return errHungUp
	}
	var answer pairMessage
	switch err := frame.Read(rw, &answer); {
	case err != nil:
		return errHungUp
	case answer.Closed:
		return ErrNotOpen
	case answer.Busy:
		return ErrPairingBusy
	}
	if err := ours.check(answer.wire); err != nil {
		return err
	}
	if len(answer.Nonce) != nonceSize {
		return errors.New("the other machine broke the pairing protocol")
	}
	p.Code, p.Offer = pairingCode(self, p.Peer, nonce, answer.Nonce), answer.Offer
	return frame.Write(rw, pairMessage{Nonce: nonce, Offer: offer})
}

// openerRounds plays the opener's part, given the caller's first message.
func (p *Pairing) openerRounds(rw io.ReadWriter, self ID, ours wire, first pairMessage, offer json.RawMessage) error {
	if err := ours.check(first.wire); err != nil {
		_ = frame.Write(rw, pairMessage{wire: ours})
		return err
	}
	nonce := newNonce()
	var reveal pairMessage
	if frame.Write(rw, pairMessage{wire: ours, Nonce: nonce, Offer: offer}) != nil || frame.Read(rw, &reveal) != nil {
		return errors.New("the caller hung up before a code was made")
	}
	if len(reveal.Nonce) != nonceSize || !bytes.Equal(commitTo(reveal.Nonce), first.Commitment) {
		return errors.New("the caller broke its commitment, as a middleman would")
	}
	p.Code, p.Offer = pairingCode(p.Peer, self, reveal.Nonce, nonce), reveal.Offer
	return nil
}

// Pair calls a machine whose window is open.
func (h *Host) Pair(ctx context.Context, invite Invite, offer json.RawMessage) (*Pairing, error) {
	target, err := invite.ID.Peer()
	if err != nil {
		return nil, err
	}
	if invite.ID == h.self {
		return nil, errors.New("this is this machine's own invite, or the two machines share a key")
	}
	p := &Pairing{Peer: invite.ID, release: h.beginPairing(target)}
	// The first try may be on a connection that was just being closed. Trying
	// again gives a middleman no guess, as our nonce has not been revealed.
	for range 2 {
		if err = h.call(ctx, p, target, invite, offer); !errors.Is(err, errHungUp) {
			break
		}
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

func (h *Host) call(ctx context.Context, p *Pairing, target peer.ID, invite Invite, offer json.RawMessage) error {
	conn, err := h.dialInvite(ctx, target, invite)
	if err != nil {
		return err
	}
	if p.stream, err = openOn(ctx, conn, pairProtocol); err != nil {
		return errHungUp
	}
	if err = p.step(ctx, func() error { return p.callerRounds(p.stream, h.self, h.wire(), offer) }); err != nil {
		_ = p.stream.Close()
	}
	return err
}

// step runs an exchange that waits for no person.
func (p *Pairing) step(ctx context.Context, exchange func() error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = p.stream.Reset() })()
	return exchange()
}

// Agree waits for this side's answer and the other's. If both are yes it
// returns the other side's welcome. Ours is sent only with a yes.
func (p *Pairing) Agree(ctx context.Context, answer <-chan bool, welcome json.RawMessage) (json.RawMessage, error) {
	var theirs verdict
	heard := make(chan error, 1)
	go func() { heard <- frame.Read(p.stream, &theirs) }()
	for answer != nil || heard != nil {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case yes := <-answer:
			answer = nil
			if !yes {
				_ = frame.Write(p.stream, verdict{})
				p.linger(heard)
				return nil, ErrDeclinedHere
			}
			// If this fails, so does the read, which has more to say.
			_ = frame.Write(p.stream, verdict{Yes: true, Welcome: welcome})
		case err := <-heard:
			heard = nil
			if err != nil {
				return nil, errors.New("the other machine hung up")
			}
			if !theirs.Yes {
				return nil, ErrDeclinedThere
			}
		}
	}
	return theirs.Welcome, nil
}

// linger gives our last message time to arrive before the connection is closed.
func (p *Pairing) linger(reading <-chan error) {
	_ = p.stream.SetReadDeadline(time.Now().Add(probeTimeout))
	if reading != nil {
		<-reading
	}
	_, _ = io.CopyN(io.Discard, p.stream, 1)
}

// Finish tells the other side that we have admitted it, and waits for the same.
func (p *Pairing) Finish(ctx context.Context) error {
	return p.step(ctx, func() error {
		var theirs verdict
		if frame.Write(p.stream, verdict{Yes: true}) != nil || frame.Read(p.stream, &theirs) != nil || !theirs.Yes {
			return errors.New("the other machine hung up before it had stored the pairing")
		}
		return nil
	})
}

// Close ends the attempt, and the connection unless the peer is now a member.
func (p *Pairing) Close() {
	_ = p.stream.Close()
	p.release()
}
