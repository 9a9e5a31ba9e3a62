package relayd

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"hesper/transport/admission"
)

const (
	maxPoolSize = 64
	maxMembers  = 1024
	// maxDropped bounds what a pool can make the relay remember. A machine
	// forgotten here is dropped again by the next member that connects.
	maxDropped = 256
)

// roster is all that a relay stores beside its key.
type roster struct {
	Version int `json:"version"`
	// Addrs is where the relay said it could be reached when it last started.
	Addrs   []string `json:"addrs"`
	Invites []invite `json:"invites"`
	Pools   []*pool  `json:"pools"`
	// Banned holds the machines that the operator revoked.
	Banned []peer.ID `json:"banned"`
}

type invite struct {
	Digest  string    `json:"digest"`
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
}

// pool is the machines that came in on one invite.
type pool struct {
	Name    string   `json:"name"`
	Members []member `json:"members"`
	// Dropped holds the machines that the pool revoked, so that a member that
	// has not heard of it yet cannot bring them back.
	Dropped []peer.ID `json:"dropped"`
}

type member struct {
	ID      peer.ID   `json:"id"`
	AddedBy peer.ID   `json:"addedBy,omitempty"`
	Since   time.Time `json:"since"`
}

func digest(token admission.Token) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// poolOf returns nil for a machine that is not a member.
func (r *roster) poolOf(id peer.ID) *pool {
	for _, p := range r.Pools {
		if slices.ContainsFunc(p.Members, func(m member) bool { return m.ID == id }) {
			return p
		}
	}
	return nil
}

func (r *roster) size() (members int) {
	for _, p := range r.Pools {
		members += len(p.Members)
	}
	return members
}

// checkMember returns the refusal for a machine that is not a member.
func (r *roster) checkMember(id peer.ID) error {
	switch {
	case r.poolOf(id) != nil:
		return nil
	case slices.Contains(r.Banned, id), slices.ContainsFunc(r.Pools, func(p *pool) bool { return slices.Contains(p.Dropped, id) }):
		return admission.ErrRevoked
	default:
		return admission.ErrNotAdmitted
	}
}

func (r *roster) forgetExpired(now time.Time) {
	r.Invites = slices.DeleteFunc(r.Invites, func(i invite) bool { return !now.Before(i.Expires) })
}

func (r *roster) join(id peer.ID, token admission.Token, now time.Time) error {
	if r.poolOf(id) != nil {
		return nil
	}
	r.forgetExpired(now)
	presented := digest(token)
	at := slices.IndexFunc(r.Invites, func(i invite) bool { return i.Digest == presented })
	if at < 0 {
		return admission.ErrBadInvite
	}
	if r.size() >= maxMembers {
		return admission.ErrFull
	}
	r.Pools = append(r.Pools, &pool{Name: r.Invites[at].Name, Members: []member{{ID: id, Since: now}}})
	r.Invites = slices.Delete(r.Invites, at, at+1)
	r.Banned = slices.DeleteFunc(r.Banned, func(banned peer.ID) bool { return banned == id })
	return nil
}

// vouch applies a member's view of its pool. It admits as many as fit and is
// never refused for the rest, because revocations must get through.
func (r *roster) vouch(by peer.ID, members, revoked []peer.ID, now time.Time) error {
	if err := r.checkMember(by); err != nil {
		return err
	}
	p := r.poolOf(by)
	for _, id := range revoked {
		if id != by && r.poolOf(id) == p {
			p.drop(id, by, members)
		}
	}
	for _, id := range members {
		if len(p.Members) >= maxPoolSize || r.size() >= maxMembers {
			break
		}
		barred := slices.Contains(r.Banned, id) || slices.Contains(p.Dropped, id) || slices.Contains(revoked, id)
		if !barred && r.poolOf(id) == nil && isMachine(id) {
			p.Members = append(p.Members, member{ID: id, AddedBy: by, Since: now})
		}
	}
	return nil
}

// drop removes a revoked machine, and with it whatever it brought in that the
// member by does not stand for: a stolen laptop leaves no second key behind.
func (p *pool) drop(id, by peer.ID, kept []peer.ID) {
	p.Dropped = append(p.Dropped, id)
	p.Dropped = p.Dropped[max(0, len(p.Dropped)-maxDropped):]
	for queue := []peer.ID{id}; len(queue) > 0; queue = queue[1:] {
		p.remove(queue[0])
		for i, m := range p.Members {
			switch {
			case m.AddedBy != queue[0]:
			case m.ID == by:
				p.Members[i].AddedBy = ""
			case slices.Contains(kept, m.ID):
				p.Members[i].AddedBy = by
			default:
				queue = append(queue, m.ID)
			}
		}
	}
}

func (p *pool) remove(id peer.ID) {
	p.Members = slices.DeleteFunc(p.Members, func(m member) bool { return m.ID == id })
}

func (r *roster) ban(id peer.ID) {
	r.poolOf(id).remove(id)
	r.Pools = slices.DeleteFunc(r.Pools, func(p *pool) bool { return len(p.Members) == 0 })
	r.Banned = append(r.Banned, id)
}
