package relayd

import (
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"hesper/transport/admission"
)

// The failures that the operator's commands tell apart.
var (
	ErrNoAddress = errors.New("the relay has never run here, so its address is unknown")
	ErrNoMember  = errors.New("no member has that id")
	ErrAmbiguous = errors.New("several members' ids start like that")
)

// Invite makes an invite for a pool that will be listed under name. announce
// replaces the addresses that the server found or was given.
func (s *Store) Invite(name string, lifetime time.Duration, announce []string) (admission.Invite, error) {
	made := admission.Invite{Relay: admission.Relay{ID: s.id}, Token: admission.NewToken()}
	err := s.update(func(r *roster) (err error) {
		made.Addrs = r.Addrs
		if len(announce) > 0 {
			if made.Addrs, err = parseAnnounced(announce, tcpPort(r.Addrs)); err != nil {
				return err
			}
		}
		if len(made.Addrs) == 0 {
			return ErrNoAddress
		}
		now := time.Now()
		r.forgetExpired(now)
		r.Invites = append(r.Invites, invite{Digest: digest(made.Token), Name: name, Expires: now.Add(lifetime)})
		return nil
	})
	return made, err
}

// Member is a machine that may use the relay. Ids are those that
// "hesperctl machines" shows.
type Member struct {
	ID string `json:"id"`
	// Pool is the name given to the invite that its pool came in on.
	Pool string `json:"pool"`
	// AddedBy is empty for the machine that redeemed the invite.
	AddedBy string    `json:"addedBy"`
	Since   time.Time `json:"since"`
}

// Members lists the members, pool by pool.
func (s *Store) Members() ([]Member, error) {
	r, err := s.read()
	if err != nil {
		return nil, err
	}
	members := []Member{}
	for _, p := range r.Pools {
		for _, m := range p.Members {
			members = append(members, Member{ID: machineID(m.ID), Pool: p.Name, AddedBy: machineID(m.AddedBy), Since: m.Since})
		}
	}
	return members, nil
}

// Revoke bans the one member whose id starts with prefix, or its whole pool,
// and returns their ids. A running server cuts them off at once.
func (s *Store) Revoke(prefix string, wholePool bool) (revoked []string, err error) {
	err = s.update(func(r *roster) error {
		id, err := r.find(prefix)
		if err != nil {
			return fmt.Errorf("%q: %w", prefix, err)
		}
		ids := []peer.ID{id}
		for _, m := range r.poolOf(id).Members {
			if wholePool && m.ID != id {
				ids = append(ids, m.ID)
			}
		}
		for _, id := range ids {
			r.ban(id)
			revoked = append(revoked, machineID(id))
		}
		return nil
	})
	return revoked, err
}

func (r *roster) find(prefix string) (found peer.ID, err error) {
	for _, p := range r.Pools {
		for _, m := range p.Members {
			if prefix == "" || !strings.HasPrefix(machineID(m.ID), prefix) {
				continue
			}
			if found != "" {
				return "", ErrAmbiguous
			}
			found = m.ID
		}
	}
	if found == "" {
		return "", ErrNoMember
	}
	return found, nil
}

// machineID returns "" for a peer that cannot be a Hesper machine.
func machineID(id peer.ID) string {
	key, err := id.ExtractPublicKey()
	if err != nil || key.Type() != crypto.Ed25519 {
		return ""
	}
	raw, _ := key.Raw() // never fails for Ed25519
	return strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(raw))
}

func isMachine(id peer.ID) bool { return machineID(id) != "" }
