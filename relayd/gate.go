package relayd

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"hesper/transport/admission"
)

const (
	passLifetime = 10 * time.Minute
	// passesPerMember bounds a member's open passes; the oldest gives way.
	passesPerMember = 8
)

// gate decides who may do what, from the stored roster and the open passes.
type gate struct {
	store *Store
	now   func() time.Time

	// reloading keeps an older roster from replacing a newer one.
	reloading sync.Mutex

	mu      sync.Mutex
	roster  *roster
	members map[peer.ID]bool
	passes  map[peer.ID][]*pass // by issuer, oldest first
}

type pass struct {
	digest  string
	bearer  peer.ID
	expires time.Time
}

func newGate(store *Store, now func() time.Time) (*gate, error) {
	g := &gate{store: store, now: now, passes: map[peer.ID][]*pass{}}
	_, _, err := g.reload()
	return g, err
}

// reload reads the roster and returns who has come and gone.
func (g *gate) reload() (added, removed []peer.ID, err error) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	r, err := g.store.read()
	if err != nil {
		return nil, nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	members := map[peer.ID]bool{}
	for _, p := range r.Pools {
		for _, m := range p.Members {
			members[m.ID] = true
			if !g.members[m.ID] {
				added = append(added, m.ID)
			}
			delete(g.members, m.ID)
		}
	}
	removed = slices.Collect(maps.Keys(g.members))
	for _, id := range removed {
		delete(g.passes, id)
	}
	g.roster, g.members = r, members
	return added, removed, nil
}

func (g *gate) isMember(id peer.ID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members[id]
}

func (g *gate) memberCount() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.members)
}

// mayStay reports whether id is a member, or a guest whose pass is still good.
func (g *gate) mayStay(id peer.ID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for issuer := range g.passes {
		if g.isGuestOf(id, issuer) {
			return true
		}
	}
	return g.members[id]
}

func (g *gate) mayConnect(from, to peer.ID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members[to] && (g.members[from] || g.isGuestOf(from, to))
}

// isGuestOf needs mu.
func (g *gate) isGuestOf(id, issuer peer.ID) bool {
	return !slices.Contains(g.roster.Banned, id) &&
		slices.ContainsFunc(g.passes[issuer], func(p *pass) bool { return p.bearer == id && g.now().Before(p.expires) })
}

// answer carries out a request. The caller reloads after one that succeeds.
func (g *gate) answer(from peer.ID, request admission.Request) (admission.Token, error) {
	switch {
	case !isMachine(from):
		return "", admission.ErrUnsupported
	case request.Op == admission.OpJoin:
		return "", g.store.update(func(r *roster) error { return r.join(from, request.Token, g.now()) })
	case request.Op == admission.OpVouch:
		return "", g.store.update(func(r *roster) error { return r.vouch(from, request.Members, request.Revoked, g.now()) })
	case request.Op == admission.OpNewPass:
		return g.newPass(from)
	case request.Op == admission.OpUsePass:
		return "", g.usePass(from, request.Token)
	default:
		return "", admission.ErrUnsupported
	}
}

func (g *gate) newPass(issuer peer.ID) (admission.Token, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.roster.checkMember(issuer); err != nil {
		return "", err
	}
	if len(g.roster.poolOf(issuer).Members) >= maxPoolSize || len(g.members) >= maxMembers {
		return "", admission.ErrFull
	}
	token, open := admission.NewToken(), g.passes[issuer]
	g.passes[issuer] = append(open[max(0, len(open)-passesPerMember+1):], &pass{digest: digest(token), expires: g.now().Add(passLifetime)})
	return token, nil
}

func (g *gate) usePass(bearer peer.ID, token admission.Token) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.roster.Banned, bearer) {
		return admission.ErrRevoked
	}
	presented := digest(token)
	for _, open := range g.passes {
		for _, p := range open {
			if p.digest == presented && g.now().Before(p.expires) && (p.bearer == "" || p.bearer == bearer) {
				p.bearer = bearer
				return nil
			}
		}
	}
	if g.members[bearer] {
		return nil
	}
	return admission.ErrBadPass
}
