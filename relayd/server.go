// Package relayd is the relay: libp2p's circuit relay v2 for the machines that
// its operator has invited, and for nobody else.
//
// Two machines run their own Noise handshake inside a circuit, so the relay
// sees who talks to whom and how much, and can neither read nor forge it. Who
// gets in is decided as package admission describes.
package relayd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"
	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	ma "github.com/multiformats/go-multiaddr"

	"hesper/transport/admission"
)

// Config says where a relay is.
type Config struct {
	// Listen holds multiaddresses.
	Listen []string
	// Announce is where machines reach the relay, if not at its interfaces'
	// addresses: hosts, HOST:PORT, WebSocket URLs or multiaddresses.
	Announce []string

	// grace is how long a stranger may stay connected, and lobbySize how many
	// may. Tests change them.
	grace     time.Duration
	lobbySize int
}

// Server is a running relay.
type Server struct {
	store   *Store
	gate    *gate
	host    host.Host
	watcher *fsnotify.Watcher
	metrics *metrics
	closers []func() error
}

// Start starts a relay. Call [Server.Run] next, and [Server.Close] at the end.
func Start(store *Store, config Config) (*Server, error) {
	s := &Server{store: store}
	if err := s.start(config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(config Config) (err error) {
	running := flock.New(s.store.path("serve.lock"))
	s.closers = append(s.closers, running.Close)
	if alone, err := running.TryLock(); err != nil || !alone {
		return cmp.Or(err, fmt.Errorf("a relay is already running in %s", s.store.dir))
	}
	if s.watcher, err = fsnotify.NewWatcher(); err != nil {
		return err
	}
	s.closers = append(s.closers, s.watcher.Close)
	if err := s.watcher.Add(s.store.dir); err != nil {
		return err
	}
	if s.gate, err = newGate(s.store, time.Now); err != nil {
		return err
	}
	if err := s.startHost(&lobby{gate: s.gate, grace: cmp.Or(config.grace, 10*time.Second), size: cmp.Or(config.lobbySize, maxStrangers)}); err != nil {
		return err
	}
	return s.listen(config)
}

func (s *Server) startHost(strangers *lobby) error {
	resources, err := newResourceManager(s.gate.isMember)
	if err != nil {
		return err
	}
	muxer := *yamux.DefaultTransport
	muxer.InitialStreamWindowSize = streamWindow
	s.host, err = libp2p.New(
		libp2p.Identity(s.store.key),
		libp2p.Security(noise.ID, noise.New),
		libp2p.Muxer(yamux.ID, &muxer),
		// With port reuse, a second relay would silently share the port.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Transport(websocket.New),
		libp2p.NoListenAddrs,
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		libp2p.UserAgent("hesper-relay"),
		libp2p.DisableMetrics(),
	)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.host.Close)
	s.metrics = newMetrics(s.gate, s.host.Network())
	circuits, err := relay.New(s.host,
		relay.WithResources(circuitResources()),
		relay.WithACL(access{s.gate, s.host.Network()}),
		relay.WithMetricsTracer(relay.NewMetricsTracer(relay.WithRegisterer(s.metrics.registry))))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, circuits.Close)
	s.host.Network().Notify(&network.NotifyBundle{ConnectedF: strangers.enter})
	s.host.SetStreamHandler(admission.Protocol, s.admit)
	return nil
}

// listen opens the ports, and records the addresses that invites will carry.
func (s *Server) listen(config Config) error {
	for _, text := range config.Listen {
		addr, err := admission.ParseAddr(text)
		if err == nil {
			err = s.host.Network().Listen(addr)
		}
		if err != nil && strings.HasPrefix(text, "/ip6/::/") && len(s.host.Network().ListenAddresses()) > 0 {
			slog.Warn("not listening on IPv6", "err", err)
		} else if err != nil {
			return fmt.Errorf("listen on %s: %w", text, err)
		}
	}
	own, err := s.host.Network().InterfaceListenAddresses()
	if err != nil {
		return err
	}
	addrs := reachable(own)
	if len(config.Announce) > 0 {
		if addrs, err = parseAnnounced(config.Announce, tcpPort(addrs)); err != nil {
			return err
		}
	}
	slog.Info("relay is listening", "id", s.store.id, "addresses", addrs, "members", s.gate.memberCount())
	return s.store.update(func(r *roster) error {
		r.Addrs = addrs
		return nil
	})
}

// Run applies the operator's changes to the state folder until ctx ends.
func (s *Server) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-s.watcher.Events:
			if filepath.Base(event.Name) != rosterFile {
				continue
			}
		case <-s.watcher.Errors: // events were lost
		}
		s.reload()
	}
}

// Close ends every connection.
func (s *Server) Close() (err error) {
	for i := len(s.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, s.closers[i]())
	}
	s.closers = nil
	return err
}

func (s *Server) reload() {
	added, removed, err := s.gate.reload()
	if err != nil {
		slog.Error("keeping the members read last", "err", err)
	}
	for _, id := range added {
		slog.Info("admitted", "machine", machineID(id))
		if s.host.Network().Connectedness(id) == network.Connected {
			promote(s.host.Network().ResourceManager(), id)
		}
	}
	for _, id := range removed {
		slog.Info("revoked", "machine", machineID(id))
		_ = s.host.Network().ClosePeer(id)
	}
}

func (s *Server) admit(stream network.Stream) {
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(10 * time.Second))
	request, err := admission.Read[admission.Request](stream)
	if err != nil {
		s.metrics.count("malformed")
		_ = stream.Reset()
		return
	}
	var reply admission.Reply
	reply.Token, err = s.gate.answer(stream.Conn().RemotePeer(), request)
	if err == nil {
		s.reload()
		s.metrics.count("granted")
	} else {
		if !errors.As(err, &reply.Refusal) {
			slog.Error("cannot store members", "err", err)
			reply.Refusal = admission.ErrStorage
		}
		s.metrics.count(reply.Refusal.Code)
	}
	_ = json.NewEncoder(stream).Encode(reply) // the asker sees its own failure
}

// access is the gate as libp2p's relay asks it.
type access struct {
	gate    *gate
	network network.Network
}

// AllowReserve also closes the machine's other connections. After a change of
// network the old one looks alive here for a while, and libp2p would go on
// sending new circuits into it.
func (a access) AllowReserve(id peer.ID, from ma.Multiaddr) bool {
	if !a.gate.isMember(id) {
		return false
	}
	for _, conn := range a.network.ConnsToPeer(id) {
		if !conn.RemoteMultiaddr().Equal(from) {
			go conn.Close() // closing a dead connection can block
		}
	}
	return true
}

func (a access) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return a.gate.mayConnect(from, to)
}
