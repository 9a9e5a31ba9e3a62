package transport

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"

	"hesper/transport/admission"
)

const (
	// InvitePrefix starts every pairing invite.
	InvitePrefix = "hesper-pair-"
	inviteFormat = InvitePrefix + "1."
	maxInvite    = 8 << 10
	passTimeout  = 5 * time.Second
)

// Invite says where to find a machine that is open for pairing. It admits
// nobody: the people at both ends still compare codes.
type Invite struct {
	ID    ID       `json:"id"`
	Addrs []string `json:"addrs,omitempty"`
	// Relay and Pass let a stranger call through the machine's relay, once.
	Relay *Relay          `json:"relay,omitempty"`
	Pass  admission.Token `json:"pass,omitempty"`
}

// Invite describes this machine, with a pass if one of its relays gives one.
func (h *Host) Invite(ctx context.Context) Invite {
	invite := Invite{ID: h.self, Addrs: h.Addrs()}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if relay, ok := h.awaitRelay(ctx); ok {
		pass, err := admission.NewPass(ctx, h.p2p, relay)
		if err != nil {
			h.cfg.Log.Warn("the relay gave no pairing pass", "error", err)
			return invite
		}
		invite.Relay, invite.Pass = &relay, pass
	}
	return invite
}

// String is the invite as one word that any shell takes unquoted.
func (i Invite) String() string {
	body, _ := json.Marshal(i)
	return inviteFormat + base64.RawURLEncoding.EncodeToString(body)
}

// At returns the invite's address if its machine is reached as host, or nothing.
func (i Invite) At(host string) []string {
	for _, addr := range parseAddrs(i.Addrs) {
		if at, err := ParseAddr(net.JoinHostPort(host, addr[1].Value()), DefaultPort); err == nil {
			return []string{at}
		}
	}
	return nil
}

// ParseInvite reads what String wrote, even if it was wrapped in pasting.
func ParseInvite(text string) (Invite, error) {
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(text), ""), inviteFormat)
	if !ok {
		return Invite{}, errors.New("this is not a pairing invite, or it is from a newer Hesper")
	}
	var invite Invite
	body, err := base64.RawURLEncoding.DecodeString(encoded[:min(len(encoded), maxInvite)])
	if err != nil || json.Unmarshal(body, &invite) != nil {
		return Invite{}, errors.New("the invite is damaged or cut short: copy it again")
	}
	_, err = invite.ID.Key()
	return invite, err
}

// dialInvite tries the direct addresses and the relay together.
func (h *Host) dialInvite(ctx context.Context, target peer.ID, invite Invite) (network.Conn, error) {
	addrs := parseAddrs(invite.Addrs)
	var relayErr error
	if invite.Relay != nil {
		h.mu.Lock()
		h.borrowed[invite.Relay.ID] = true
		h.mu.Unlock()
		h.p2p.Network().(*swarm.Swarm).Backoff().Clear(invite.Relay.ID)
		passCtx, cancel := context.WithTimeout(ctx, passTimeout)
		relayErr = admission.UsePass(passCtx, h.p2p, *invite.Relay, invite.Pass)
		cancel()
		// A member of the relay needs no pass.
		if h.p2p.Network().Connectedness(invite.Relay.ID) == network.Connected {
			addrs = append(addrs, invite.Relay.Circuit()...)
		}
	}
	conn, err := h.dial(ctx, target, addrs)
	if err != nil && relayErr != nil {
		err = fmt.Errorf("%w; the relay: %s", err, printable(relayErr.Error()))
	}
	return conn, err
}
