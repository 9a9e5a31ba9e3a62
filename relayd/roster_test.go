package relayd

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"hesper/transport/admission"
)

func machines(t testing.TB, count int) (ids []peer.ID) {
	t.Helper()
	for range count {
		key, _, err := crypto.GenerateKeyPair(crypto.Ed25519, 0)
		id, idErr := peer.IDFromPrivateKey(key)
		if err := errors.Join(err, idErr); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, id)
	}
	return ids
}

func poolsOf(founders ...peer.ID) *roster {
	r := &roster{Version: rosterVersion}
	for _, id := range founders {
		r.Pools = append(r.Pools, &pool{Members: []member{{ID: id}}})
	}
	return r
}

func TestAPoolsRevocationTakesTheKeysThatMachineAdded(t *testing.T) {
	ids := machines(t, 6)
	stolen, desk, mini, puppet, puppetsPuppet, neighbour := ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]
	r, now := poolsOf(stolen, neighbour), time.Now()
	err := errors.Join(
		r.vouch(stolen, []peer.ID{desk, mini, puppet}, nil, now),
		r.vouch(puppet, []peer.ID{puppetsPuppet}, nil, now),
		r.vouch(desk, []peer.ID{mini}, []peer.ID{stolen, neighbour}, now),
		r.vouch(mini, []peer.ID{stolen, desk}, nil, now)) // mini has not heard yet
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []error{admission.ErrRevoked, nil, nil, admission.ErrNotAdmitted, admission.ErrNotAdmitted, nil} {
		if got := r.checkMember(ids[i]); !errors.Is(got, want) {
			t.Errorf("machine %d: %v, want %v", i, got, want)
		}
	}
}

func TestAPoolCannotGrowTheRosterWithoutBound(t *testing.T) {
	founder := machines(t, 1)[0]
	r := poolsOf(founder)
	var last []peer.ID
	for range 6 {
		next := machines(t, 100)
		if err := r.vouch(founder, next, last, time.Now()); err != nil {
			t.Fatal(err)
		}
		last = next
	}
	if p := r.Pools[0]; len(p.Members) != maxPoolSize || len(p.Dropped) != maxDropped {
		t.Fatalf("%d members, %d dropped", len(p.Members), len(p.Dropped))
	}
}

func TestAPassEndsAfterTenMinutes(t *testing.T) {
	ids, now := machines(t, 2), time.Now()
	g := &gate{roster: poolsOf(ids[0]), members: map[peer.ID]bool{ids[0]: true}, passes: map[peer.ID][]*pass{}, now: func() time.Time { return now }}
	token, err := g.newPass(ids[0])
	if err := errors.Join(err, g.usePass(ids[1], token)); err != nil || !g.mayStay(ids[1]) {
		t.Fatalf("the guest is not let in: %v", err)
	}
	now = now.Add(passLifetime)
	if g.mayStay(ids[1]) || g.mayConnect(ids[1], ids[0]) || g.usePass(ids[1], token) == nil {
		t.Fatal("the pass outlived its time")
	}
}

func TestAddressesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"203.0.113.7":                "/ip4/203.0.113.7/tcp/4767",
		"2001:db8::1":                "/ip6/2001:db8::1/tcp/4767",
		"[2001:db8::1]:9":            "/ip6/2001:db8::1/tcp/9",
		"relay.example.com":          "/dns/relay.example.com/tcp/4767",
		"https://relay.example.com/": "/dns/relay.example.com/tcp/443/wss",
		"ws://10.0.0.1:8080":         "/ip4/10.0.0.1/tcp/8080/ws",
		"/dns4/a.example/tcp/1/ws":   "/dns4/a.example/tcp/1/ws",
		"0.0.0.0":                    "",
		"wss://example.com/relay":    "",
		"example.com:99999":          "",
		"/ip4/203.0.113.7/udp/1":     "",
	} {
		got, err := parseAnnounced([]string{text}, defaultPort)
		if (err != nil) != (want == "") || err == nil && got[0] != want {
			t.Errorf("%s: %q, %v, want %q", text, got, err, want)
		}
	}
}

func FuzzAnnounced(f *testing.F) {
	f.Add("wss://[::1]:4/")
	f.Fuzz(func(t *testing.T, text string) {
		addrs, err := parseAnnounced([]string{text}, defaultPort)
		if err == nil && len(admission.Relay{Addrs: addrs}.AddrInfo().Addrs) != 1 {
			t.Fatalf("machines cannot read %q", addrs)
		}
	})
}

func FuzzRoster(f *testing.F) {
	ids := machines(f, 3)
	seed := poolsOf(ids[0])
	seed.Pools[0].Members = append(seed.Pools[0].Members, member{ID: ids[1], AddedBy: ids[2]}, member{ID: ids[2], AddedBy: ids[1]})
	f.Add(seed.encode())
	store := &Store{dir: f.TempDir()}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(store.path(rosterFile), data, 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := store.read()
		if err != nil || r.vouch(ids[0], nil, ids[1:], time.Now()) != nil {
			return
		}
		if slices.ContainsFunc(r.poolOf(ids[0]).Members, func(m member) bool { return m.ID == ids[1] }) && r.poolOf(ids[1]) == r.poolOf(ids[0]) {
			t.Fatal("a revoked machine stayed")
		}
	})
}
