// Package transport keeps this machine connected to the members of its pool
// over libp2p, directly or through relays, and pairs it with new ones.
//
// It is told who the members are and knows nothing of what their streams
// carry. A stranger's connection is dropped after the Noise handshake unless a
// pairing window is open, and then it can only pair.
package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
)

// Config sets up a Host. Its callbacks run with no lock held.
type Config struct {
	Key ed25519.PrivateKey
	// Listen holds multiaddrs; none means every interface. Port stands in for
	// a TCP port of 0 if it is free.
	Listen []string
	Port   int
	MDNS   bool
	// Version is this program's release, shown to members.
	Version string
	Log     *slog.Logger

	// OnStream serves a stream that a member opened, and must close it.
	OnStream func(protocol string, s *Stream)
	// OnLink reports that Link(id) has changed.
	OnLink func(id ID)
	// OnAddrs reports that Addrs may have changed.
	OnAddrs func()
	// OnFarewell delivers what a machine tells its former members.
	OnFarewell func(from ID, farewell json.RawMessage)
}

// Peers is everyone a Host talks to.
type Peers struct {
	// Members maps each other member to the multiaddrs it may be found at.
	Members map[ID][]string
	// Former machines are told Farewell, and nothing else, when they call.
	// The value is true for those that were revoked.
	Former   map[ID]bool
	Farewell json.RawMessage
	Relays   []Relay
}

// Host is this machine's libp2p node.
type Host struct {
	cfg     Config
	self    ID
	p2p     host.Host
	puncher *holepunch.Service
	// instance tells two running machines with one key apart.
	instance string

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	// announce asks for the mDNS service to start afresh.
	announce signal

	// mu guards the fields below and those of every link and relayLink.
	// It is never held across network I/O or a callback.
	mu       sync.Mutex
	links    map[peer.ID]*link
	former   map[ID]bool
	farewell json.RawMessage
	relays   map[peer.ID]*relayLink
	window   *Window
	// pairing is the other side of the attempt in progress.
	pairing peer.ID
	// borrowed holds relays that are used on a pairing pass.
	borrowed map[peer.ID]bool
	nearby   map[chan Nearby]bool
}

// New starts listening. Call SetPeers next.
func New(cfg Config) (*Host, error) {
	h := &Host{
		cfg:      cfg,
		self:     IDOf(cfg.Key.Public().(ed25519.PublicKey)),
		instance: rand.Text(),
		announce: newSignal(),
		links:    map[peer.ID]*link{},
		relays:   map[peer.ID]*relayLink{},
		borrowed: map[peer.ID]bool{},
		nearby:   map[chan Nearby]bool{},
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	var err error
	if h.p2p, err = newLibp2p(cfg.Key, gate{h}); err != nil {
		return nil, err
	}
	if h.puncher, err = newPuncher(h.p2p); err != nil {
		return nil, errors.Join(err, h.p2p.Close())
	}
	h.p2p.Network().Notify(&network.NotifyBundle{ConnectedF: h.connChanged, DisconnectedF: h.connChanged})
	h.p2p.SetStreamHandlerMatch(protocolPrefix, func(id protocol.ID) bool {
		return strings.HasPrefix(string(id), protocolPrefix)
	}, h.serve)
	if err := h.listen(); err != nil {
		_ = h.Close()
		return nil, err
	}
	h.tasks.Go(h.followNetwork)
	if cfg.MDNS {
		h.tasks.Go(h.discover)
	}
	return h, nil
}

// Close ends every connection and waits for the Host's goroutines.
func (h *Host) Close() error {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	err := errors.Join(h.puncher.Close(), h.p2p.Close())
	h.tasks.Wait()
	return err
}

// SetPeers replaces the members and relays. Connections to a machine that is
// no longer a member end at once.
func (h *Host) SetPeers(peers Peers) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return
	}
	changed := !maps.Equal(h.former, peers.Former)
	h.former, h.farewell = peers.Former, peers.Farewell
	for p, l := range h.links {
		if _, ok := peers.Members[l.id]; !ok {
			delete(h.links, p)
			l.stop()
		}
	}
	for id, addrs := range peers.Members {
		p, err := id.Peer()
		if err != nil || id == h.self {
			continue
		}
		if h.links[p] == nil {
			h.links[p], changed = h.newLink(id, p), true
		}
		h.links[p].learn(&h.links[p].stored, addrs)
	}
	h.setRelays(peers.Relays, changed)
}

func (h *Host) linkTo(p peer.ID) *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.links[p]
}

func (h *Host) connChanged(_ network.Network, c network.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.links[c.RemotePeer()]; l != nil {
		l.wake.raise()
	} else if h.window == nil && c.Stat().Direction == network.DirInbound && !c.IsClosed() {
		// A former member has this long to hear its farewell.
		time.AfterFunc(helloTimeout, func() { h.dropStranger(c.RemotePeer()) })
	}
	if r := h.relays[c.RemotePeer()]; r != nil && c.IsClosed() {
		r.wake.raise()
	}
}

// signal is a wake-up call that never blocks and never queues twice.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// retryPause is the time between attempts to reach something that has been
// away for the given time. A network that heals somewhere in the middle tells
// nobody, so attempts stay frequent while someone is likely to be waiting. A
// machine that wakes or roams dials by itself and need not be found this way.
func retryPause(away time.Duration) time.Duration {
	switch {
	case away < 10*time.Minute:
		return time.Second
	case away < time.Hour:
		return 5 * time.Second
	default:
		return 30 * time.Second
	}
}
