package transport

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"hesper/transport/frame"
)

type testHost struct {
	*Host
	changed   signal
	farewells chan string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// startHost starts a host on loopback that echoes every stream.
func startHost(t *testing.T) *testHost {
	_, key, _ := ed25519.GenerateKey(nil)
	h := &testHost{changed: newSignal(), farewells: make(chan string, 100)}
	h.Host = must(New(Config{
		Key: key, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, Version: "1.0", Log: slog.New(slog.DiscardHandler),
		OnStream:   func(_ string, s *Stream) { _, _ = io.Copy(s, s); _ = s.Close() },
		OnLink:     func(ID) { h.changed.raise() },
		OnAddrs:    func() {},
		OnFarewell: func(_ ID, farewell json.RawMessage) { h.farewells <- string(farewell) },
	}))
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func (h *testHost) know(other *testHost) {
	h.SetPeers(Peers{Members: map[ID][]string{other.self: other.Addrs()}})
}

func (h *testHost) await(t *testing.T, other *testHost, done func(Link) bool) {
	t.Helper()
	for ctx := patience(t); !done(h.Link(other.self)); {
		select {
		case <-h.changed:
		case <-ctx.Done():
			t.Fatalf("the link stays %+v", h.Link(other.self))
		}
	}
}

func online(l Link) bool { return l.Online }

func TestAWallOfStreamsEndsWithMembership(t *testing.T) {
	a, b := startHost(t), startHost(t)
	a.know(b)
	b.know(a)
	a.await(t, b, online)
	var streams []*Stream
	for range 300 {
		s := must(a.Open(t.Context(), b.self, "/hesper/echo/1"))
		must(s.Write([]byte("x")))
		must(io.ReadFull(s, make([]byte, 1)))
		streams = append(streams, s)
	}
	b.SetPeers(Peers{Former: map[ID]bool{a.self: true}, Farewell: json.RawMessage(`"goodbye"`)})
	for _, s := range streams {
		if _, err := s.Read(make([]byte, 1)); err == nil {
			t.Fatal("a stream outlived the membership")
		}
	}
	if farewell := <-a.farewells; farewell != `"goodbye"` {
		t.Errorf("farewell %s", farewell)
	}
	a.await(t, b, func(l Link) bool { return strings.Contains(l.Problem, "pair again") })
}

func TestWebSocketCarriesALink(t *testing.T) {
	a, b := startHost(t), startHost(t)
	b.cfg.Listen = []string{"/ip4/127.0.0.1/tcp/0/ws"}
	if err := b.listen(); err != nil {
		t.Fatal(err)
	}
	var ws []string
	for _, addr := range b.Addrs() {
		if strings.HasSuffix(addr, "/ws") {
			ws = append(ws, addr)
		}
	}
	b.SetPeers(Peers{Members: map[ID][]string{a.self: nil}})
	a.SetPeers(Peers{Members: map[ID][]string{b.self: ws}})
	a.await(t, b, online)
}

func TestIncompatibleReleaseIsNamed(t *testing.T) {
	here, future := startHost(t), startHost(t)
	here.SetPeers(Peers{Members: map[ID][]string{future.self: nil}})
	for release, want := range map[wire]string{
		{Current: 3, Oldest: 2, Version: "3.0\x1b"}: "Hesper 3.0, too new for 1.0 here: upgrade this machine",
		{Version: "0.1"}: "Hesper 0.1, too old for 1.0 here: upgrade it",
	} {
		conn := must(future.dial(patience(t), here.p2p.ID(), parseAddrs(here.Addrs())))
		s := must(openOn(t.Context(), conn, helloProtocol))
		var answer hello
		if err := errors.Join(frame.Write(s, hello{wire: release}), frame.Read(s, &answer)); err != nil || answer.Version != "1.0" {
			t.Fatalf("the caller is not told our release: %+v, %v", answer, err)
		}
		here.await(t, future, func(l Link) bool { return !l.Online && strings.Contains(l.Problem, want) })
		_ = conn.Close()
	}
}

func TestFixedPortIsNotSharedWithAnotherDaemon(t *testing.T) {
	first := startHost(t)
	cfg := first.cfg
	cfg.Listen = first.Addrs()
	if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), cfg.Listen[0]) {
		t.Errorf("a second host took the port: %v", err)
	}
}

// meet takes two hosts as far as the code.
func meet(t *testing.T, caller, opener *testHost) (calling, opening *Pairing) {
	window := must(opener.OpenWindow("opener"))
	t.Cleanup(window.Close)
	accepted := make(chan *Pairing)
	go func() { accepted <- must(window.Accept(patience(t), func() json.RawMessage { return nil })) }()
	return must(caller.Pair(patience(t), opener.Invite(t.Context()), nil)), <-accepted
}

func TestMiddlemanShowsAsTwoCodes(t *testing.T) {
	laptop, middleman, mini := startHost(t), startHost(t), startHost(t)
	atLaptop, fromLaptop := meet(t, laptop, middleman)
	toMini, atMini := meet(t, middleman, mini)
	if atLaptop.Code != fromLaptop.Code || toMini.Code != atMini.Code || len(atMini.Code) != 6 {
		t.Fatal("the two ends of one pairing disagree")
	}
	// Even with both nonces passed on unchanged, the ids make the codes differ.
	a, b := make([]byte, nonceSize), make([]byte, nonceSize)
	if pairingCode("laptop", "middleman", a, b) == pairingCode("middleman", "mini", a, b) {
		t.Fatal("the code does not depend on who is pairing")
	}
	no, yes := make(chan bool, 1), make(chan bool, 1)
	no <- false
	yes <- true
	declined := make(chan error)
	go func() {
		_, err := atMini.Agree(patience(t), no, json.RawMessage(`"secret"`))
		declined <- err
	}()
	welcome, err := toMini.Agree(patience(t), yes, nil)
	toMini.Close()
	if welcome != nil || !errors.Is(err, ErrDeclinedThere) || !errors.Is(<-declined, ErrDeclinedHere) {
		t.Fatalf("the middleman got %s, %v", welcome, err)
	}
}

func TestCallerCannotChooseItsNonceLate(t *testing.T) {
	caller, opener := startHost(t), startHost(t)
	window := must(opener.OpenWindow("opener"))
	defer window.Close()
	conn := must(caller.dial(patience(t), opener.p2p.ID(), parseAddrs(opener.Addrs())))
	s := must(openOn(t.Context(), conn, pairProtocol))
	go func() {
		_ = frame.Write(s, pairMessage{wire: caller.wire(), Commitment: commitTo(newNonce())})
		_ = frame.Read(s, new(pairMessage))
		_ = frame.Write(s, pairMessage{Nonce: newNonce()})
		_ = s.CloseWrite()
	}()
	if _, err := window.Accept(patience(t), func() json.RawMessage { return nil }); err == nil || !strings.Contains(err.Error(), "commitment") {
		t.Fatalf("a changed nonce gave %v", err)
	}
}

func TestParseAddr(t *testing.T) {
	for text, want := range map[string]string{
		"100.64.0.2": "/ip4/100.64.0.2/tcp/7420", "mini.example:9": "/dns/mini.example/tcp/9", "fd00::2": "/ip6/fd00::2/tcp/7420",
		"[fd00::2]:9": "/ip6/fd00::2/tcp/9", "/ip4/10.0.0.1/tcp/80/ws": "/ip4/10.0.0.1/tcp/80/ws",
		"": "", "a b": "", "mini:http": "", "/ip4/10.0.0.1/udp/9": "",
	} {
		if got, err := ParseAddr(text, DefaultPort); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}
