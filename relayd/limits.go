package relayd

import (
	"net/netip"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/x/rate"
)

const (
	maxConnections = 4096
	// connectionsPerAddress lets a whole pool sit behind one NAT.
	connectionsPerAddress = 256
)

func limit(conns, streams int, memory int64) rcmgr.BaseLimit {
	return rcmgr.BaseLimit{
		Conns: conns, ConnsInbound: conns, FD: conns,
		Streams: streams, StreamsInbound: streams, StreamsOutbound: streams,
		Memory: memory,
	}
}

var (
	systemLimit = limit(maxConnections, 65536, 4<<30)
	// handshakeLimit covers what has not yet said who it is or what it wants.
	handshakeLimit = limit(1024, 2048, 256<<20)
	memberLimit    = limit(16, 512, 512<<20)
	strangerLimit  = limit(4, 8, 4<<20)
)

// limiter gives members room and everyone else very little.
type limiter struct {
	rcmgr.Limiter
	isMember func(peer.ID) bool
}

func (limiter) GetSystemLimits() rcmgr.Limit    { return systemLimit }
func (limiter) GetTransientLimits() rcmgr.Limit { return handshakeLimit }

func (l limiter) GetPeerLimits(id peer.ID) rcmgr.Limit {
	if l.isMember(id) {
		return memberLimit
	}
	return strangerLimit
}

func newResourceManager(isMember func(peer.ID) bool) (network.ResourceManager, error) {
	// A reverse proxy or Docker's port mapping makes everyone come from one
	// private address, so those have only the relay's overall limits.
	var private4, private6 []rcmgr.NetworkPrefixLimit
	perAddress := rate.Limit{RPS: 16, Burst: connectionsPerAddress}
	rates := &rate.Limiter{SubnetRateLimiter: rate.SubnetLimiter{
		IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: perAddress}},
		IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: perAddress}},
	}}
	for _, text := range []string{"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7"} {
		prefix := netip.MustParsePrefix(text)
		rates.NetworkPrefixLimits = append(rates.NetworkPrefixLimits, rate.PrefixLimit{Prefix: prefix})
		if entry := (rcmgr.NetworkPrefixLimit{Network: prefix, ConnCount: maxConnections}); prefix.Addr().Is4() {
			private4 = append(private4, entry)
		} else {
			private6 = append(private6, entry)
		}
	}
	return rcmgr.NewResourceManager(limiter{rcmgr.NewFixedLimiter(rcmgr.InfiniteLimits), isMember},
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithConnRateLimiters(rates),
		rcmgr.WithNetworkPrefixLimit(private4, private6),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: connectionsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: connectionsPerAddress}}))
}

// promote lifts the limits of a peer that became a member while connected.
func promote(resources network.ResourceManager, id peer.ID) {
	_ = resources.ViewPeer(id, func(scope network.PeerScope) error {
		if scope, ok := scope.(rcmgr.ResourceScopeLimiter); ok {
			scope.SetLimit(memberLimit)
		}
		return nil
	})
}

// circuitResources has no cut-off, because only the admitted get a circuit.
func circuitResources() relay.Resources {
	resources := relay.DefaultResources()
	resources.Limit = nil
	resources.BufferSize = 64 << 10
	resources.MaxCircuits = 4 * maxPoolSize
	resources.MaxReservations = maxMembers
	resources.MaxReservationsPerIP = maxMembers
	resources.MaxReservationsPerASN = maxMembers
	return resources
}

// streamWindow is what a machine may send into a circuit unacknowledged. At
// yamux's own 256 KiB a transfer uses it up on a long link, and keystrokes wait
// behind it. All of a stranger's streams still fit its memory limit.
const streamWindow = 512 << 10
