package transport

import (
	"crypto/ed25519"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	// A silent link is pinged after keepAlive and dropped after a further
	// pingTimeout: together under six seconds.
	keepAlive   = 3 * time.Second
	pingTimeout = 2800 * time.Millisecond
	// connectTimeout allows two SYNs. The kernel would wait two more seconds
	// for the third, which a fresh attempt beats.
	connectTimeout = 1900 * time.Millisecond
	// streamWindow keeps yamux's flow control from stalling a paced transfer,
	// which would take the stall for a queue. It is a limit, not an allocation.
	streamWindow = 1 << 20
)

// strangerLimit fits a pairing; memberLimit fits a wall of tiles.
var (
	strangerLimit = rcmgr.ResourceLimits{Streams: 32, Conns: 8, Memory: 32 * streamWindow}
	memberLimit   = rcmgr.ResourceLimits{Streams: 2048, Conns: 32, Memory: 4096 * streamWindow}
)

func newLibp2p(private ed25519.PrivateKey, gater connmgr.ConnectionGater) (host.Host, error) {
	key, err := crypto.UnmarshalEd25519PrivateKey(private)
	if err != nil {
		return nil, err
	}
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{Conns: 1024},
		Transient:   rcmgr.ResourceLimits{ConnsInbound: 256},
		PeerDefault: strangerLimit,
	}
	// A whole pool may sit behind one address, so libp2p's eight connections
	// for each are too few.
	resources, err := rcmgr.NewResourceManager(
		rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: 160}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 64, ConnCount: 160}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{}),
		rcmgr.WithMetricsDisabled())
	if err != nil {
		return nil, err
	}
	muxer := *yamux.DefaultTransport
	muxer.KeepAliveInterval, muxer.ConnectionWriteTimeout = keepAlive, pingTimeout
	muxer.InitialStreamWindowSize = streamWindow
	h, err := libp2p.New(
		libp2p.Identity(key),
		libp2p.NoListenAddrs,
		libp2p.EnableRelay(),
		libp2p.Transport(newRawTCP),
		libp2p.Transport(websocket.New),
		libp2p.Security(noise.ID, noise.New),
		libp2p.Muxer(yamux.ID, &muxer),
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		libp2p.ConnectionGater(gater),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.SwarmOpts(swarm.WithDialRanker(directFirst)),
		libp2p.Ping(false),
		libp2p.DisableMetrics(),
		libp2p.UserAgent("hesper"),
	)
	if err != nil {
		return nil, fmt.Errorf("start libp2p: %w", err)
	}
	return h, nil
}

// directFirst dials every direct address at once and gives them a short head
// start on the relays. libp2p's own ranking spaces addresses out by up to half
// a second, which a machine with many stale ones would feel.
func directFirst(addrs []ma.Multiaddr) []network.AddrDelay {
	var relayDelay time.Duration
	for _, addr := range addrs {
		if !isRelayed(addr) {
			relayDelay = 100 * time.Millisecond
		}
	}
	ranked := swarm.NoDelayDialRanker(addrs)
	for i := range ranked {
		if isRelayed(ranked[i].Addr) {
			ranked[i].Delay = relayDelay
		}
	}
	return ranked
}

// trust lifts p from a stranger's resource limits to a member's.
func (h *Host) trust(p peer.ID) {
	limits := rcmgr.PartialLimitConfig{PeerDefault: memberLimit}
	limit := rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)).GetPeerLimits(p)
	_ = h.p2p.Network().ResourceManager().ViewPeer(p, func(scope network.PeerScope) error {
		scope.(rcmgr.ResourceScopeLimiter).SetLimit(limit)
		return nil
	})
}

// gate drops strangers as soon as Noise has told us who they are.
type gate struct{ h *Host }

func (g gate) InterceptSecured(dir network.Direction, p peer.ID, _ network.ConnMultiaddrs) bool {
	g.h.mu.Lock()
	defer g.h.mu.Unlock()
	_, former := g.h.former[idOfPeer(p)]
	return dir == network.DirOutbound || g.h.links[p] != nil || g.h.window != nil || former
}

func (gate) InterceptPeerDial(peer.ID) bool               { return true }
func (gate) InterceptAddrDial(peer.ID, ma.Multiaddr) bool { return true }
func (gate) InterceptAccept(network.ConnMultiaddrs) bool  { return true }
func (gate) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) {
	return true, 0
}
