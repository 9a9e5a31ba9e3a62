package relayd

import (
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// maxStrangers bounds the connections that wait to be admitted. The oldest
// gives way, so filling the lobby does not keep a newcomer out.
const maxStrangers = 256

// lobby holds the connections of those who are not members, and closes each
// one that has no reason to stay when its time is up.
type lobby struct {
	gate  *gate
	grace time.Duration
	size  int

	mu      sync.Mutex
	waiting []network.Conn // oldest first
}

func (l *lobby) enter(_ network.Network, conn network.Conn) {
	if l.gate.isMember(conn.RemotePeer()) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(c network.Conn) bool { return c.IsClosed() || l.gate.mayStay(c.RemotePeer()) })
	if len(l.waiting) >= l.size {
		// Closing waits for libp2p's callbacks, of which this is one.
		go l.waiting[0].Close()
		l.waiting = l.waiting[1:]
	}
	l.waiting = append(l.waiting, conn)
	l.review(conn, conn.RemotePeer())
}

func (l *lobby) review(conn network.Conn, id peer.ID) {
	time.AfterFunc(l.grace, func() {
		switch {
		case conn.IsClosed() || l.gate.isMember(id):
		case l.gate.mayStay(id):
			l.review(conn, id)
		default:
			_ = conn.Close()
		}
	})
}
