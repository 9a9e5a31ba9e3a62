package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/pool"
	"hesper/transport"
	"hesper/transport/frame"
)

// poolControlStreams are the protocols that need control.
var poolControlStreams = []string{"/hesper/term/1", "/hesper/bulk/1", "/hesper/forward/1"}

// poolPeer speaks to a lab daemon with plain libp2p, so that none of the checks
// in our own client can hide a missing one in the server.
type poolPeer struct {
	t      *testing.T
	host   host.Host
	target peer.AddrInfo
}

func poolMust[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// poolDoor makes the port in a lab machine's invite reachable from the test.
func poolDoor(t *testing.T, m *nodetest.Machine, invite string) peer.AddrInfo {
	parsed := poolMust(transport.ParseInvite(invite))
	inside := poolMust(manet.ToNetAddr(ma.StringCast(parsed.Addrs[0]))).String()
	listener := poolMust(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := m.Dial("tcp", inside)
			if err != nil {
				_ = near.Close()
				continue
			}
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
		}
	}()
	return peer.AddrInfo{ID: poolMust(parsed.ID.Peer()), Addrs: []ma.Multiaddr{poolMust(manet.FromNetAddr(listener.Addr()))}}
}

func newPoolPeer(t *testing.T, target peer.AddrInfo, key ed25519.PrivateKey) poolPeer {
	h := poolMust(libp2p.New(libp2p.Identity(poolMust(crypto.UnmarshalEd25519PrivateKey(key))), libp2p.NoListenAddrs,
		libp2p.Security(noise.ID, noise.New), libp2p.ResourceManager(&network.NullResourceManager{}), libp2p.DisableMetrics()))
	t.Cleanup(func() { _ = h.Close() })
	h.SetStreamHandler("/hesper/hello/1", func(s network.Stream) {
		_ = frame.Read(s, new(any))
		_ = frame.Write(s, map[string]int{"wire": 1, "oldest": 1})
		_ = s.Close()
	})
	return poolPeer{t, h, target}
}

func (p poolPeer) open(name string) (network.Stream, error) {
	ctx, cancel := context.WithTimeout(network.WithForceDirectDial(p.t.Context(), "no backoff"), nodetest.Patience)
	defer cancel()
	if err := p.host.Connect(ctx, p.target); err != nil {
		return nil, err
	}
	return p.host.NewStream(network.WithNoDial(ctx, "once"), p.target.ID, protocol.ID(name))
}

// exchange sends one frame on a new stream and reads the answer.
func (p poolPeer) exchange(name string, message map[string]any) (s network.Stream, answer map[string]any, err error) {
	if s, err = p.open(name); err == nil {
		message["wire"], message["oldest"] = 1, 1
		err = errors.Join(frame.Write(s, message), frame.Read(s, &answer))
	}
	return s, answer, err
}

var errPoolHungUp = errors.New("hung up")

// stream returns errPoolHungUp unless the daemon says anything at all.
func (p poolPeer) stream(name string) (network.Stream, error) {
	s, err := p.open(name)
	if err != nil {
		return nil, errPoolHungUp
	}
	verdict := make([]byte, 1)
	if _, err := io.ReadFull(s, verdict); err != nil {
		_ = s.Reset()
		return nil, errPoolHungUp
	}
	if verdict[0] == 0 {
		return s, nil
	}
	defer s.Close()
	refusal := &api.Error{}
	return nil, errors.Join(frame.Read(s, refusal), refusal)
}

func (p poolPeer) call(op string, params string) error {
	s, err := p.stream("/hesper/call/1")
	if err != nil {
		return err
	}
	client := api.NewClient(s)
	defer client.Close()
	_, err = client.Invoke(p.t.Context(), api.Request{Op: op, Params: json.RawMessage(params)}, func(json.RawMessage) error { return nil })
	return err
}

func (p poolPeer) wantSilence(who string) {
	for _, op := range api.Declarations() {
		if err := p.call(op.Name, "{}"); !errors.Is(err, errPoolHungUp) {
			p.t.Errorf("%s called %s: %v", who, op.Name, err)
		}
	}
	for _, name := range append([]string{"/hesper/sync/1"}, poolControlStreams...) {
		if _, err := p.stream(name); !errors.Is(err, errPoolHungUp) {
			p.t.Errorf("%s opened %s: %v", who, name, err)
		}
	}
}

// wantRights checks every operation against its declared right. The parameters
// are invalid, so a call that is let through stops there and does nothing.
func (p poolPeer) wantRights(who string, control bool) {
	if _, answer, err := p.exchange("/hesper/hello/1", map[string]any{}); err != nil || answer["refusal"] != nil {
		p.t.Fatalf("%s is not welcome: %v, %v", who, answer, err)
	}
	for _, op := range api.Declarations() {
		allowed := op.Right == api.RightMember || op.Right == api.RightControl && control
		err := p.call(op.Name, `{"no such field": 1}`)
		if strings.Contains(fmt.Sprint(err), "has no operation") {
			continue // declared for a part that this daemon does not run
		}
		if want := map[bool]api.Code{true: api.Usage, false: api.Forbidden}[allowed]; api.CodeOf(err) != want {
			p.t.Errorf("%s called %s: want %s, have %v", who, op.Name, want, err)
		}
	}
	for _, name := range poolControlStreams {
		if _, err := p.stream(name); (err == nil) != control || !control && api.CodeOf(err) != api.Forbidden {
			p.t.Errorf("%s opened %s: %v", who, name, err)
		}
	}
}

func TestEveryOperationRefusesWhomItShould(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	mini, guest := lab.Node("mini", "--allow-shell"), lab.Node("guest")
	lab.Pair(mini, guest, "--no-control")
	lab.Pair(mini, lab.Node("laptop"))
	guest.StopDaemon()
	opening, invite := mini.OpenPairing()
	door := poolDoor(t, mini, invite)
	_, key, _ := ed25519.GenerateKey(nil)
	stranger, member := newPoolPeer(t, door, key), newPoolPeer(t, door, poolMust(pool.LoadKey(guest.StateDir)))

	stranger.wantSilence("a stranger at an open window")

	// A middleman gets as far as the code, and says yes for itself.
	nonce := make([]byte, 32)
	commitment := sha256.Sum256(append([]byte("hesper pairing commitment\x00"), nonce...))
	s, _, err := stranger.exchange("/hesper/pair/1", map[string]any{"commitment": commitment[:]})
	id := transport.IDOf(key.Public().(ed25519.PublicKey))
	offer := map[string]any{"members": map[transport.ID]string{id: "laptop"}, "controls": []transport.ID{id}}
	if err := errors.Join(err, frame.Write(s, map[string]any{"nonce": nonce, "offer": offer}), frame.Write(s, map[string]any{"yes": true})); err != nil {
		t.Fatal(err)
	}
	var step api.PairStep
	if opening.ReadJSON(&step); step.PairQuestion == nil || !strings.HasPrefix(step.Machine, "laptop-") {
		t.Fatalf("the person is asked %+v", step)
	}
	stranger.wantSilence("a middleman before the answer")
	opening.Input("n\n")
	opening.Wait()
	stranger.wantSilence("a stranger")

	member.wantRights("a member without control", false)
	mini.Ctl("machines", "allow", "guest")
	member.wantRights("a member with control", true)
	mini.Ctl("machines", "revoke", "guest")
	member.wantSilence("a revoked machine")
	if _, answer, _ := member.exchange("/hesper/hello/1", map[string]any{}); answer["refusal"] == nil {
		t.Errorf("a revoked machine is told %v", answer)
	}
	poolAwait(t, mini, poolInControl, "mini", "laptop")
}

// What any member may call is for daemons to keep in step, never for a person.
func TestCommandsOnAnotherMachineNeedControl(t *testing.T) {
	for _, op := range api.Declarations() {
		if op.Right == api.RightMember && !op.Internal {
			t.Errorf("%s needs no control", op.Name)
		}
	}
}
