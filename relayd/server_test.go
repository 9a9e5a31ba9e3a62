package relayd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/security/noise"

	"hesper/node/nodetest"
	"hesper/transport/admission"
)

type testRelay struct {
	*testing.T
	store  *Store
	server *Server
	stop   func()
	at     admission.Relay
}

func startRelay(t *testing.T, config Config) *testRelay {
	t.Helper()
	r := &testRelay{T: t}
	if config.Listen == nil {
		config.Listen = []string{"/ip4/127.0.0.1/tcp/0"}
	}
	r.start(t.TempDir(), config)
	r.at = r.invite(time.Hour).Relay
	return r
}

func (r *testRelay) start(dir string, config Config) {
	r.Helper()
	store, err := OpenStore(dir)
	r.expect(err, nil)
	server, err := Start(store, config)
	r.expect(err, nil)
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan struct{})
	go func() {
		server.Run(ctx)
		close(done)
	}()
	r.store, r.server, r.stop = store, server, func() {
		cancel()
		<-done
		r.expect(server.Close(), nil)
	}
	r.Cleanup(r.stop)
}

func (r *testRelay) expect(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got error %v, want %v", got, want)
	}
}

func (r *testRelay) invite(lifetime time.Duration) admission.Invite {
	r.Helper()
	invite, err := r.store.Invite("home", lifetime, nil)
	r.expect(err, nil)
	return invite
}

const sink = "/test/sink"

// machine returns a peer that can be reached only through the relay, and that
// answers a stream with the number of bytes it carried.
func (r *testRelay) machine(options ...libp2p.Option) host.Host {
	r.Helper()
	h, err := libp2p.New(append(options, libp2p.NoListenAddrs, libp2p.EnableRelay(), libp2p.Security(noise.ID, noise.New), libp2p.DisableMetrics())...)
	r.expect(err, nil)
	r.Cleanup(func() { h.Close() })
	h.SetStreamHandler(sink, func(s network.Stream) {
		defer s.Close()
		size, _ := io.Copy(io.Discard, s)
		fmt.Fprint(s, size)
	})
	return h
}

func (r *testRelay) member() host.Host {
	r.Helper()
	h := r.machine()
	r.expect(admission.Join(r.Context(), h, r.invite(time.Hour)), nil)
	r.expect(r.reserve(h), nil)
	return h
}

func (r *testRelay) reserve(h host.Host) error {
	_, err := client.Reserve(r.Context(), h, r.at.AddrInfo())
	return err
}

func (r *testRelay) vouch(by host.Host, members ...peer.ID) error {
	return admission.Vouch(r.Context(), by, r.at, members, nil)
}

func (r *testRelay) send(from, to host.Host, size int) error {
	from.Network().(*swarm.Swarm).Backoff().Clear(to.ID())
	if err := from.Connect(r.Context(), peer.AddrInfo{ID: to.ID(), Addrs: r.at.Circuit()}); err != nil {
		return err
	}
	s, err := from.NewStream(r.Context(), to.ID(), sink)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.Write(make([]byte, size))
	if err := errors.Join(err, s.CloseWrite()); err != nil {
		return err
	}
	if got, err := io.ReadAll(s); err != nil || string(got) != fmt.Sprint(size) {
		return errors.Join(fmt.Errorf("%q of %d bytes arrived", got, size), err)
	}
	return nil
}

func (r *testRelay) expectDenied(err error) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), "PERMISSION_DENIED") {
		r.Fatalf("got %v, want a denial", err)
	}
}

func (r *testRelay) awaitCut(h host.Host, from peer.ID) {
	r.Helper()
	nodetest.Await(r, "the connection to end", func() bool { return h.Network().Connectedness(from) == network.NotConnected })
}

func TestOneInviteAdmitsThePoolWithNoCutOff(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{"/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/tcp/0/ws"} {
		r := startRelay(t, Config{Listen: []string{listen}})
		first, second, third := r.member(), r.machine(), r.machine()
		r.expect(r.vouch(second), admission.ErrNotAdmitted)
		r.expect(r.vouch(first, second.ID()), nil)
		r.expect(r.vouch(second, third.ID()), nil)
		r.expect(r.send(third, first, 8<<20), nil)
		// second connected as a stranger, and needs more than a stranger's streams.
		r.expect(r.reserve(second), nil)
		for range 2 * strangerLimit.Streams {
			other := r.machine()
			r.expect(r.vouch(first, other.ID()), nil)
			r.expect(r.send(other, second, 1), nil)
		}
	}
}

func TestStrangersGetNothingAndAreDropped(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	member, stranger := r.member(), r.machine()
	r.expectDenied(r.reserve(stranger))
	r.expectDenied(r.send(stranger, member, 1))
	r.expect(r.vouch(stranger, stranger.ID()), admission.ErrNotAdmitted)
	r.expect(admission.Vouch(t.Context(), stranger, r.at, nil, []peer.ID{member.ID()}), admission.ErrNotAdmitted)
	_, err := admission.NewPass(t.Context(), stranger, r.at)
	r.expect(err, admission.ErrNotAdmitted)
	r.expect(admission.UsePass(t.Context(), stranger, r.at, ""), admission.ErrBadPass)
	r.expect(admission.Join(t.Context(), stranger, admission.Invite{Relay: r.at}), admission.ErrBadInvite)

	impatient := startRelay(t, Config{grace: time.Millisecond})
	_ = stranger.Connect(t.Context(), impatient.at.AddrInfo()) // it may be dropped before this returns
	r.awaitCut(stranger, impatient.at.ID)
}

func TestAFullLobbyKeepsNoNewcomerOut(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{grace: time.Hour, lobbySize: 2})
	member, oldest := r.member(), r.machine()
	for _, stranger := range []host.Host{oldest, r.machine()} {
		r.expect(r.vouch(stranger), admission.ErrNotAdmitted)
	}
	r.expect(r.send(r.member(), member, 1), nil)
	r.awaitCut(oldest, r.at.ID)
}

func TestAStrangerGetsFewStreams(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{grace: time.Hour})
	stranger := r.machine()
	r.expect(r.vouch(stranger), admission.ErrNotAdmitted)
	// Many more would pass its memory limit, and end the whole connection.
	ended := make(chan error, strangerLimit.Streams+1)
	for range cap(ended) {
		go func() {
			s, err := stranger.NewStream(t.Context(), r.at.ID, admission.Protocol)
			if err == nil {
				_, err = s.Read(make([]byte, 1))
			}
			ended <- err
		}()
	}
	r.expect(<-ended, &network.StreamError{ErrorCode: network.StreamResourceLimitExceeded, Remote: true})
}

func TestInvitesWorkOnceAndExpire(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	first, second, invite := r.machine(), r.machine(), r.invite(time.Hour)
	r.expect(admission.Join(t.Context(), first, invite), nil)
	r.expect(admission.Join(t.Context(), first, invite), nil)
	r.expect(admission.Join(t.Context(), second, invite), admission.ErrBadInvite)
	r.expect(admission.Join(t.Context(), second, r.invite(-time.Second)), admission.ErrBadInvite)

	unused := r.invite(time.Hour)
	if stored, err := os.ReadFile(r.store.path(rosterFile)); err != nil || strings.Contains(string(stored), string(unused.Token)) {
		t.Fatalf("the token is stored in clear: %v", err)
	}
}

func TestAPassReachesOnlyItsIssuer(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	issuer, other, guest := r.member(), r.member(), r.machine()
	pass, err := admission.NewPass(t.Context(), issuer, r.at)
	r.expect(err, nil)
	r.expect(admission.UsePass(t.Context(), guest, r.at, pass), nil)
	r.expect(admission.UsePass(t.Context(), guest, r.at, pass), nil)
	r.expect(admission.UsePass(t.Context(), r.machine(), r.at, pass), admission.ErrBadPass)
	r.expect(r.send(guest, issuer, 1), nil)
	r.expectDenied(r.send(guest, other, 1))
	r.expectDenied(r.reserve(guest))
	r.expect(r.vouch(issuer, guest.ID()), nil)
	r.expect(r.send(guest, other, 1), nil)
}

func TestRevokingCutsOpenCircuitsAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	kept, lost := r.member(), r.machine()
	r.expect(r.vouch(kept, lost.ID()), nil)
	r.expect(r.send(lost, kept, 1), nil)

	operator, err := OpenStore(r.store.dir)
	r.expect(err, nil)
	_, err = operator.Revoke(machineID(lost.ID())[:8], false)
	r.expect(err, nil)
	r.awaitCut(kept, lost.ID())

	r.stop()
	r.awaitCut(kept, r.at.ID)
	r.start(r.store.dir, Config{Listen: r.at.Addrs})
	r.expect(r.vouch(kept, lost.ID()), nil)
	r.expect(r.vouch(lost), admission.ErrRevoked)
	r.expect(admission.Join(t.Context(), lost, r.invite(time.Hour)), nil)
	r.expect(r.reserve(lost), nil)
}

func TestANewReservationReplacesTheOldConnection(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	before := r.member()
	after := r.machine(libp2p.Identity(before.Peerstore().PrivKey(before.ID())))
	r.expect(r.reserve(after), nil)
	r.awaitCut(before, r.at.ID)
	r.expect(r.send(r.member(), after, 1), nil)
}

func TestStatusReportsMembersAndADamagedRoster(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	first, second := r.member(), r.member()
	get := func(path string) string {
		w := httptest.NewRecorder()
		r.server.Status().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		return fmt.Sprint(w.Code, " ", w.Body)
	}
	if got := get("/healthz") + get("/metrics"); !strings.HasPrefix(got, "200 ok") || !strings.Contains(got, "hesper_relay_members_connected 2") {
		t.Fatal(got)
	}
	r.expect(r.store.write(rosterFile, []byte(`{"version": 2, "pools": 7}`)), nil)
	if got := get("/healthz"); !strings.HasPrefix(got, "503") || !strings.Contains(got, "newer") {
		t.Fatal(got)
	}
	r.expect(r.vouch(first), admission.ErrStorage)
	r.expect(r.send(first, second, 1), nil)
}
