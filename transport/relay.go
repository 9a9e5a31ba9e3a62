package transport

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"

	"hesper/transport/admission"
)

// reservationRenewal is well inside a reservation's hour. The expiry that the
// relay states is by its clock, which ours need not agree with.
const reservationRenewal = 10 * time.Minute

// Relay is a relay's identity and addresses.
type Relay = admission.Relay

// RelayState says whether members can reach this machine through a relay.
type RelayState struct {
	Connected bool
	Problem   string
}

// A relayLink keeps a reservation at one relay. Host.mu guards relay and state.
type relayLink struct {
	relay Relay
	state RelayState
	// tried is closed once the first attempt has ended.
	tried chan struct{}
	wake  signal
	stop  context.CancelFunc
}

// JoinRelay redeems an invite from `hesper-relay invite` and proves that a
// reservation can be made. Name the relay in SetPeers to keep using it.
func (h *Host) JoinRelay(ctx context.Context, invite admission.Invite) error {
	if _, err := h.dial(ctx, invite.ID, invite.AddrInfo().Addrs); err != nil {
		return err
	}
	if err := admission.Join(ctx, h.p2p, invite); err != nil {
		return err
	}
	return h.reserve(ctx, invite.Relay)
}

// RelayState reports on one of the relays given to SetPeers, waiting for the
// outcome of the first attempt to reach it.
func (h *Host) RelayState(ctx context.Context, id peer.ID) RelayState {
	h.mu.Lock()
	r := h.relays[id]
	h.mu.Unlock()
	if r == nil {
		return RelayState{}
	}
	select {
	case <-r.tried:
	case <-ctx.Done():
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return r.state
}

// setRelays runs with h.mu held. Relays hear of a change of members at once.
func (h *Host) setRelays(relays []Relay, membersChanged bool) {
	for id, r := range h.relays {
		if !slices.ContainsFunc(relays, func(relay Relay) bool { return relay.ID == id }) {
			delete(h.relays, id)
			r.stop()
		}
	}
	for _, relay := range relays {
		r := h.relays[relay.ID]
		if r == nil {
			ctx, stop := context.WithCancel(h.ctx)
			r = &relayLink{tried: make(chan struct{}), wake: newSignal(), stop: stop}
			h.relays[relay.ID] = r
			delete(h.borrowed, relay.ID)
			h.tasks.Go(func() { h.keepRelay(ctx, r) })
		} else if membersChanged || !slices.Equal(r.relay.Addrs, relay.Addrs) {
			r.wake.raise()
		}
		r.relay = relay
	}
}

func (h *Host) keepRelay(ctx context.Context, r *relayLink) {
	lost := time.Now()
	for first := true; ; first = false {
		h.mu.Lock()
		relay := r.relay
		h.mu.Unlock()
		began := time.Now()
		err := h.reserve(ctx, relay)

		h.mu.Lock()
		wasConnected := r.state.Connected
		r.state = RelayState{Connected: err == nil}
		pause := reservationRenewal
		if err != nil {
			if wasConnected {
				lost = time.Now()
			}
			r.state.Problem = printable(err.Error())
			pause = retryPause(time.Since(lost))
			pause -= rand.N(pause/2) + time.Since(began)
		} else {
			for _, l := range h.links {
				if !l.state.Online {
					l.hurry.raise()
				}
			}
		}
		h.mu.Unlock()
		if first {
			close(r.tried)
		}
		select {
		case <-ctx.Done():
			_ = h.p2p.Network().ClosePeer(relay.ID)
			return
		case <-time.After(pause):
		case <-r.wake:
			if err != nil {
				// A relay that hangs up on us must not be called in a tight loop.
				time.Sleep(networkSettle)
			}
		}
	}
}

// reserve connects, tells the relay who is in the pool, and asks to be reachable.
func (h *Host) reserve(ctx context.Context, relay Relay) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	h.mu.Lock()
	members := slices.Collect(maps.Keys(h.links))
	var revoked []peer.ID
	for id, isRevoked := range h.former {
		if p, err := id.Peer(); err == nil && isRevoked {
			revoked = append(revoked, p)
		}
	}
	h.mu.Unlock()
	if _, err := h.dial(ctx, relay.ID, relay.AddrInfo().Addrs); err != nil {
		return err
	}
	h.trust(relay.ID)
	if err := admission.Vouch(ctx, h.p2p, relay, members, revoked); err != nil {
		return err
	}
	_, err := client.Reserve(ctx, h.p2p, relay.AddrInfo())
	// The relay has made the reservation even so: our clock is ahead of its own.
	var refusal client.ReservationError
	if errors.As(err, &refusal) && strings.Contains(refusal.Reason, "expiration date in the past") {
		return nil
	}
	return err
}

// circuits lists the ways to a member through relays, with h.mu held.
func (h *Host) circuits() (addrs []ma.Multiaddr) {
	for _, r := range h.relays {
		if r.state.Connected {
			addrs = append(addrs, r.relay.Circuit()...)
		}
	}
	return addrs
}

// awaitRelay picks a connected relay.
func (h *Host) awaitRelay(ctx context.Context) (Relay, bool) {
	var relays []Relay
	h.mu.Lock()
	for _, r := range h.relays {
		relays = append(relays, r.relay)
	}
	h.mu.Unlock()
	for _, relay := range relays {
		if h.RelayState(ctx, relay.ID).Connected {
			return relay, true
		}
	}
	return Relay{}, false
}
