package pool

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/transport"
)

const (
	// addressDoc is each machine's document of where it listens, so that
	// members which never met can find each other.
	addressDoc = "addresses"
	addressKey = "listen"
	// listenRetry is the pause before a port that was refused is tried again.
	listenRetry = 10 * time.Second
)

// network holds the libp2p host, which exists only while there is someone to
// talk to: another member, or a person who is pairing or adding a relay.
type network struct {
	// reconsider is raised when statements, addresses or settings have changed.
	reconsider event.Signal
	host       atomic.Pointer[transport.Host]
	failure    atomic.Pointer[error]
	started    event.Signal
	ctx        atomic.Pointer[context.Context]
	tasks      sync.WaitGroup

	mu        sync.Mutex // guards the rest, and starting and stopping the host
	holders   int
	published []string
	syncing   map[api.MachineID]context.CancelFunc
}

func (n *network) start(ctx context.Context) {
	n.ctx.Store(&ctx)
	n.started.Raise()
}

// context lasts as long as Run, which must have begun.
func (n *network) context() context.Context { return *n.ctx.Load() }

// holdNetwork returns a running host, which stays until release is called.
func (p *Pool) holdNetwork(ctx context.Context) (host *transport.Host, release func(), err error) {
	n := &p.network
	if err := n.started.Until(ctx, func() (bool, error) { return n.ctx.Load() != nil, nil }); err != nil {
		return nil, nil, err
	}
	hold := func(delta int) {
		n.mu.Lock()
		n.holders += delta
		n.mu.Unlock()
		p.reconcile()
	}
	hold(1)
	if host = n.host.Load(); host == nil {
		err = context.Canceled
		if failure := n.failure.Load(); failure != nil {
			err = *failure
		}
		hold(-1)
		return nil, nil, err
	}
	return host, func() { hold(-1) }, nil
}

// reconcile starts or stops the host and tells it who the members are.
func (p *Pool) reconcile() {
	n := &p.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Load() == nil {
		return
	}
	members := p.Roll().Members()
	wanted := n.context().Err() == nil && (len(members) > 1 || n.holders > 0)
	p.syncWith(members)
	host := n.host.Load()
	if host == nil && wanted {
		host = p.listen()
	}
	switch {
	case host == nil:
	case wanted:
		host.SetPeers(p.peers())
		p.publishAddrs(host)
	default:
		n.host.Store(nil)
		_ = host.Close()
	}
	p.refreshView()
}

func (p *Pool) stopNetwork() {
	p.reconcile()
	p.network.tasks.Wait()
}

func (p *Pool) listen() *transport.Host {
	n := &p.network
	var port int
	p.recall("port", &port)
	host, err := transport.New(transport.Config{
		Key: p.cfg.Key, Listen: p.cfg.Listen, Port: port, MDNS: !p.cfg.NoMDNS, Version: api.Version, Log: slog.Default(),
		OnStream: p.serveStream, OnLink: func(transport.ID) { p.refreshView() }, OnAddrs: n.reconsider.Raise, OnFarewell: p.hearFarewell,
	})
	if err != nil {
		slog.Error("cannot reach other machines", "err", err)
		if n.failure.Swap(&err) == nil {
			time.AfterFunc(listenRetry, func() { n.failure.Store(nil); n.reconsider.Raise() })
		}
		return nil
	}
	if port != 0 && port != host.Port() {
		slog.Warn("the listening port has changed", "from", port, "to", host.Port())
	}
	p.note("port", host.Port())
	n.failure.Store(nil)
	n.host.Store(host)
	return host
}

func (p *Pool) peers() transport.Peers {
	roll := p.Roll()
	peers := transport.Peers{Members: map[transport.ID][]string{}, Former: map[transport.ID]bool{}}
	static, _ := p.staticAddrs()
	for _, id := range roll.Members() {
		var via, published, met []string
		p.recall("via/"+string(id), &via)
		if found, _ := p.cfg.Docs.Get(crdt.Owned(crdt.Author(id), addressDoc), addressKey, &published); !found {
			p.recall("met/"+string(id), &met)
		}
		peers.Members[transport.ID(id)] = slices.Concat(static[id], via, published, met)
	}
	for id, revoked := range roll.Former() {
		peers.Former[transport.ID(id)] = revoked
	}
	peers.Farewell, _ = json.Marshal(roll.Revocations())
	relays, _ := roll.Relays()
	for _, relay := range relays {
		peers.Relays = append(peers.Relays, relay.Relay)
	}
	return peers
}

// staticAddrs reads the staticAddresses setting.
func (p *Pool) staticAddrs() (addrs map[api.MachineID][]string, problems []string) {
	addrs = map[api.MachineID][]string{}
	for name, texts := range p.cfg.Settings().StaticAddresses {
		id, err := p.Resolve(name)
		if err != nil {
			problems = append(problems, fmt.Sprintf("staticAddresses: %v", err))
			continue
		}
		for _, text := range texts {
			if addr, err := transport.ParseAddr(text, transport.DefaultPort); err == nil {
				addrs[id] = append(addrs[id], addr)
			} else {
				problems = append(problems, fmt.Sprintf("staticAddresses of %s: %v", name, err))
			}
		}
	}
	return addrs, problems
}

// publishAddrs writes only what is new to this daemon, or a machine and its
// clone would overwrite each other without end.
func (p *Pool) publishAddrs(host *transport.Host) {
	addrs := host.Addrs()
	if slices.Equal(addrs, p.network.published) {
		return
	}
	if err := p.cfg.Docs.Set(crdt.Owned(p.cfg.Docs.Self(), addressDoc), addressKey, addrs); err != nil {
		slog.Warn("cannot publish this machine's addresses", "err", err)
		return
	}
	p.network.published = addrs
}

func (p *Pool) networkProblems() []string {
	_, problems := p.staticAddrs()
	if failure := p.network.failure.Load(); failure != nil {
		problems = append(problems, fmt.Sprintf("other machines cannot be reached: %v", *failure))
	}
	return problems
}

// note stores something that only this machine needs, and can do without.
func (p *Pool) note(key string, value any) {
	raw, err := json.Marshal(value)
	if err == nil {
		_, err = p.db.Exec("REPLACE INTO notes VALUES (?, ?)", key, raw)
	}
	if err != nil {
		slog.Warn("cannot store a note", "key", key, "err", err)
	}
}

// recall leaves into as it is if there is no such note.
func (p *Pool) recall(key string, into any) {
	var raw []byte
	if p.db.QueryRow("SELECT value FROM notes WHERE key = ?", key).Scan(&raw) == nil {
		_ = json.Unmarshal(raw, into)
	}
}
