package transport

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	dialTimeout = 8 * time.Second
	// spareGrace lets streams leave a connection that a better one replaced.
	spareGrace = 10 * time.Second
)

// Link is the state of the connection to one member.
type Link struct {
	Online    bool
	Relayed   bool
	RoundTrip time.Duration
	// Version is the member's release, once it has been heard.
	Version string
	// Problem says why an offline member could not be reached.
	Problem string
}

// Link reports on the connection to a member.
func (h *Host) Link(id ID) Link {
	p, _ := id.Peer()
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.links[p]; l != nil {
		return l.state
	}
	return Link{}
}

// A path is a connection on which both ends have accepted each other.
type path struct {
	conn      network.Conn
	instance  string
	roundTrip time.Duration
	// better is closed when a direct path supersedes this relayed one.
	better chan struct{}
}

func (p *path) relayed() bool { return isRelayed(p.conn.RemoteMultiaddr()) }

// A link keeps one member connected. Host.mu guards its mutable fields.
type link struct {
	h    *Host
	id   ID
	peer peer.ID
	ctx  context.Context
	stop context.CancelFunc
	// wake asks for a look at the connections, hurry for a dial right now.
	wake, hurry signal

	paths []*path // best first
	// pathsChanged is closed and replaced whenever paths changes.
	pathsChanged  chan struct{}
	stored, heard []ma.Multiaddr
	refused       bool
	state         Link
}

func (h *Host) newLink(id ID, p peer.ID) *link {
	l := &link{h: h, id: id, peer: p, wake: newSignal(), hurry: newSignal(), pathsChanged: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(h.ctx)
	h.tasks.Go(l.tend)
	h.tasks.Go(l.redial)
	return l
}

// learn replaces one of the link's address lists, with Host.mu held.
func (l *link) learn(list *[]ma.Multiaddr, texts []string) {
	addrs := parseAddrs(texts)
	if !slices.EqualFunc(*list, addrs, ma.Multiaddr.Equal) {
		*list = addrs
		l.hurry.raise()
	}
}

// tend greets new connections, forgets closed ones and closes spare ones.
func (l *link) tend() {
	defer func() { _ = l.h.p2p.Network().ClosePeer(l.peer) }()
	for {
		l.update(func() {})
		conns := l.h.p2p.Network().ConnsToPeer(l.peer)
		for _, conn := range conns {
			if conn.Stat().Direction == network.DirOutbound && l.pathOn(conn) == nil && !l.h.isPairing(l.peer) {
				l.greet(conn)
			}
		}
		var tidy <-chan time.Time
		if len(conns) > 1 || len(conns) == 1 && l.pathOn(conns[0]) == nil {
			tidy = time.After(spareGrace)
		}
		select {
		case <-l.ctx.Done():
			return
		case <-l.wake:
		case <-tidy:
			l.closeSpares(conns)
		}
	}
}

func (l *link) closeSpares(conns []network.Conn) {
	best := l.best()
	for _, conn := range conns {
		if (best == nil || conn != best.conn) && len(conn.GetStreams()) == 0 {
			_ = conn.Close()
		}
	}
}

// redial looks for a path while there is none, and for a direct one while the
// best is relayed.
func (l *link) redial() {
	since := time.Now()
	var punchAt time.Time
	for l.ctx.Err() == nil {
		l.h.mu.Lock()
		state, refused, changed := l.state, l.refused, l.pathsChanged
		l.h.mu.Unlock()

		var next <-chan time.Time
		if !state.Online || state.Relayed {
			pause := retryPause(time.Since(since))
			if state.Online || refused {
				pause = max(pause, min(time.Since(since)/2, 15*time.Second))
			}
			// The jitter parts two machines whose dials keep colliding.
			next = time.After(pause - rand.N(pause/4))
			if hurried := l.dialOnce(state.Online); hurried {
				continue
			}
			if state.Online && time.Now().After(punchAt) && l.punch() {
				punchAt = time.Now().Add(time.Since(since))
			}
		}
		select {
		case <-l.ctx.Done():
		case <-next:
		case <-l.hurry:
		case <-changed:
			since, punchAt = time.Now(), time.Time{}
			if l.best() == nil && l.id < l.h.self {
				// Both ends see the loss at once; let the other go first.
				time.Sleep(50 * time.Millisecond)
			}
		}
	}
}

// dialOnce makes one attempt, and abandons it if there is news.
func (l *link) dialOnce(direct bool) (hurried bool) {
	select {
	case <-l.hurry:
	default:
	}
	l.h.mu.Lock()
	addrs := slices.Concat(l.stored, l.heard)
	if !direct {
		addrs = append(addrs, l.h.circuits()...)
	}
	l.h.mu.Unlock()

	// libp2p has also noted the member's address outside its NAT. Plain dials to
	// those from both ends meet, fail, and block the port that a punch needs.
	l.h.p2p.Peerstore().ClearAddrs(l.peer)
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	if direct {
		ctx = network.WithForceDirectDial(ctx, "leave the relay")
	}
	done := make(chan error, 1)
	go func() {
		_, err := l.h.dial(ctx, l.peer, addrs)
		done <- err
	}()
	select {
	case <-l.hurry:
		cancel()
		<-done
		return true
	case err := <-done:
		if err != nil && !direct {
			l.update(func() {
				if !l.refused {
					l.state.Problem = err.Error()
				}
			})
		}
		return false
	}
}

// dial connects to p, or returns the connection there already is.
func (h *Host) dial(ctx context.Context, p peer.ID, addrs []ma.Multiaddr) (network.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	h.p2p.Peerstore().AddAddrs(p, addrs, peerstore.TempAddrTTL)
	h.p2p.Network().(*swarm.Swarm).Backoff().Clear(p)
	conn, err := h.p2p.Network().DialPeer(ctx, p)
	if err == nil {
		return conn, nil
	}
	h.cfg.Log.Debug("dial failed", "peer", p, "error", err)
	if len(addrs) == 0 {
		return nil, unanswered("no address is known")
	}
	return nil, unanswered("no answer at " + describeAddrs(addrs))
}

type unanswered string

func (u unanswered) Error() string { return string(u) }

// Unanswered reports whether err is a failure to connect at all.
func Unanswered(err error) bool { return errors.As(err, new(unanswered)) }

// update applies a change under the lock, brings the paths and the state in
// line with it, and reports a new state.
func (l *link) update(change func()) {
	l.h.mu.Lock()
	before, oldPaths := l.state, slices.Clone(l.paths)
	change()
	l.paths = slices.DeleteFunc(l.paths, func(p *path) bool { return p.conn.IsClosed() })
	slices.SortStableFunc(l.paths, func(a, b *path) int { return l.rank(a) - l.rank(b) })
	l.state.Online, l.state.Relayed, l.state.RoundTrip = false, false, 0
	if len(l.paths) > 0 {
		best := l.paths[0]
		l.state = Link{Online: true, Relayed: best.relayed(), RoundTrip: best.roundTrip, Version: l.state.Version}
		l.refused = false
		for _, p := range l.paths {
			if p.relayed() && !best.relayed() {
				close(p.better)
				p.better = make(chan struct{})
			}
		}
	}
	if !slices.Equal(oldPaths, l.paths) {
		close(l.pathsChanged)
		l.pathsChanged = make(chan struct{})
	}
	changed := l.state != before
	l.h.mu.Unlock()
	if changed && l.ctx.Err() == nil {
		l.h.cfg.OnLink(l.id)
	}
}

// rank orders paths the same way at both ends: direct before relayed, then
// those that the machine with the lower id dialled.
func (l *link) rank(p *path) int {
	rank := 0
	if p.relayed() {
		rank = 2
	}
	if (p.conn.Stat().Direction == network.DirOutbound) != (l.h.self < l.id) {
		rank++
	}
	return rank
}

func (l *link) best() *path {
	return l.findPath(func(*path) bool { return true })
}

func (l *link) pathOn(conn network.Conn) *path {
	return l.findPath(func(p *path) bool { return p.conn == conn })
}

func (l *link) findPath(match func(*path) bool) *path {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	for _, p := range l.paths {
		if match(p) && !p.conn.IsClosed() {
			return p
		}
	}
	return nil
}
