package admission

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// Relay says who a relay is and where. It holds no secret.
type Relay struct {
	ID    peer.ID  `json:"id"`
	Addrs []string `json:"addrs"`
}

// AddrInfo is the relay as libp2p dials it, without addresses that do not parse.
func (r Relay) AddrInfo() peer.AddrInfo {
	info := peer.AddrInfo{ID: r.ID}
	for _, text := range r.Addrs {
		if addr, err := ParseAddr(text); err == nil {
			info.Addrs = append(info.Addrs, addr)
		}
	}
	return info
}

// Circuit returns the addresses at which any peer is reached through the relay.
func (r Relay) Circuit() []ma.Multiaddr {
	via, err := ma.NewMultiaddr("/p2p/" + r.ID.String() + "/p2p-circuit")
	if err != nil {
		return nil
	}
	addrs := r.AddrInfo().Addrs
	for i, addr := range addrs {
		addrs[i] = addr.Encapsulate(via)
	}
	return addrs
}

// A multiaddress may hold any bytes in a host name, and these get printed.
var relayAddr = regexp.MustCompile(`^/(ip4|ip6|dns|dns4|dns6)/[\w.:-]{1,253}/tcp/\d+(/ws|/wss|/tls(/sni/[\w.-]{1,253})?/ws)?$`)

// ParseAddr parses an address that a relay can have: TCP or WebSocket.
func ParseAddr(text string) (ma.Multiaddr, error) {
	if !relayAddr.MatchString(text) {
		return nil, fmt.Errorf("%+.80q is not a TCP or WebSocket address", text)
	}
	return ma.NewMultiaddr(text)
}

// Invite admits one pool to a relay, once.
type Invite struct {
	Relay `json:"relay"`
	Token Token `json:"token"`
}

const (
	inviteFamily = "hesper-relay-"
	invitePrefix = inviteFamily + "1:"
	maxInvite    = 16 << 10
)

// String returns the one line that a person pastes.
func (i Invite) String() string {
	data, _ := json.Marshal(i) // strings only
	return invitePrefix + base64.RawURLEncoding.EncodeToString(data)
}

var errDamagedInvite = errors.New("the relay invite is incomplete or damaged; copy the whole line")

// ParseInvite reads an invite, also one that was wrapped or quoted on the way.
func ParseInvite(text string) (Invite, error) {
	if len(text) > maxInvite {
		return Invite{}, errDamagedInvite
	}
	text = strings.Trim(strings.Join(strings.Fields(text), ""), "\ufeff\"'`")
	body, ok := strings.CutPrefix(text, invitePrefix)
	if !ok && strings.HasPrefix(text, inviteFamily) && strings.Contains(text, ":") {
		return Invite{}, errors.New("the relay invite is from a newer hesper-relay; update Hesper")
	}
	if !ok {
		return Invite{}, errors.New("that is not a relay invite; `hesper-relay invite` prints one")
	}
	var invite Invite
	data, err := base64.RawURLEncoding.DecodeString(body)
	if err != nil || json.Unmarshal(data, &invite) != nil || invite.ID == "" || invite.Token == "" || len(invite.Addrs) == 0 {
		return Invite{}, errDamagedInvite
	}
	for _, addr := range invite.Addrs {
		if _, err := ParseAddr(addr); err != nil {
			return Invite{}, fmt.Errorf("the relay invite: %w", err)
		}
	}
	return invite, nil
}
