package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
)

// Join redeems an invite. It changes nothing for a machine that is a member.
func Join(ctx context.Context, h host.Host, invite Invite) error {
	_, err := ask(ctx, h, invite.Relay, Request{Op: OpJoin, Token: invite.Token})
	return err
}

// Vouch has the relay admit members and drop revoked, as far as they belong to
// this machine's pool. It does not undo a revocation. It fails with
// [ErrNotAdmitted] until some member has vouched for this machine.
func Vouch(ctx context.Context, h host.Host, relay Relay, members, revoked []peer.ID) error {
	_, err := ask(ctx, h, relay, Request{Op: OpVouch, Members: members, Revoked: revoked})
	return err
}

// NewPass returns a pass that lets one machine reach this one for ten minutes.
func NewPass(ctx context.Context, h host.Host, relay Relay) (Token, error) {
	reply, err := ask(ctx, h, relay, Request{Op: OpNewPass})
	return reply.Token, err
}

// UsePass presents a pass. Its first bearer may present it again.
func UsePass(ctx context.Context, h host.Host, relay Relay, pass Token) error {
	_, err := ask(ctx, h, relay, Request{Op: OpUsePass, Token: pass})
	return err
}

func ask(ctx context.Context, h host.Host, relay Relay, request Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if err := h.Connect(ctx, relay.AddrInfo()); err != nil {
		return Reply{}, fmt.Errorf("cannot reach the relay at %s: %w", strings.Join(relay.Addrs, " or "), err)
	}
	reply, err := exchange(ctx, h, relay.ID, request)
	if err != nil {
		return Reply{}, fmt.Errorf("ask the relay: %w", err)
	}
	if reply.Refusal != nil {
		return Reply{}, reply.Refusal
	}
	return reply, nil
}

func exchange(ctx context.Context, h host.Host, relay peer.ID, request Request) (Reply, error) {
	stream, err := h.NewStream(ctx, relay, Protocol)
	if err != nil {
		return Reply{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err := json.NewEncoder(stream).Encode(request); err != nil {
		return Reply{}, err
	}
	if err := stream.CloseWrite(); err != nil {
		return Reply{}, err
	}
	return Read[Reply](stream)
}
