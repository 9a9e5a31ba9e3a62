package transport

import (
	"slices"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/host/observedaddrs"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

func init() {
	// Hole punching needs our public address. libp2p wants it from four
	// observers, and a pool has one relay.
	observedaddrs.ActivationThresh = 1
}

// newPuncher starts libp2p's hole punching by hand, to be able to ask it for
// more attempts. By itself it makes one as a relayed connection arrives, which
// is before a machine that just started or roamed knows its public address.
func newPuncher(h host.Host) (*holepunch.Service, error) {
	basic := h.(interface {
		IDService() identify.IDService
		AllAddrs() []ma.Multiaddr
	})
	return holepunch.NewService(h, basic.IDService(), func() []ma.Multiaddr {
		return slices.DeleteFunc(basic.AllAddrs(), func(addr ma.Multiaddr) bool { return isRelayed(addr) || !manet.IsPublicAddr(addr) })
	}, holepunch.DirectDialTimeout(connectTimeout))
}

// punch starts an attempt, if that falls to this end: the protocol has the
// machine that was called through the relay begin.
func (l *link) punch() (started bool) {
	best := l.best()
	hasPublicAddr := slices.Contains(l.h.p2p.Mux().Protocols(), holepunch.Protocol)
	if best == nil || best.conn.Stat().Direction != network.DirInbound || !hasPublicAddr {
		return false
	}
	go func() {
		// libp2p exports this for its tests, and has no other way to ask for an
		// attempt. It blocks until there is a public address, hence the check above.
		if err := l.h.puncher.DirectConnect(l.peer); err != nil {
			l.h.cfg.Log.Debug("hole punching failed", "peer", l.peer, "error", err)
		}
	}()
	return true
}
