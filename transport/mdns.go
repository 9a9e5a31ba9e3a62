package transport

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	mdnsService = "_hesper._tcp"
	mdnsDomain  = "local"
)

// Nearby is a machine on the local network whose pairing window is open.
// Nothing in it is proved until the codes have been compared.
type Nearby struct {
	Name   string
	Invite Invite
}

// WatchNearby lists machines that are open for pairing until ctx ends. A
// machine may appear more than once.
func (h *Host) WatchNearby(ctx context.Context) <-chan Nearby {
	found := make(chan Nearby, 64)
	h.mu.Lock()
	h.nearby[found] = true
	h.mu.Unlock()
	context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.nearby, found)
	})
	h.announce.raise()
	return found
}

// discover announces this machine and listens for others. mDNS reports each
// machine once and binds the interfaces it finds at its start, so it starts
// afresh whenever either could matter.
func (h *Host) discover() {
	for h.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(h.ctx)
		server := h.advertise()
		entries, done := make(chan *zeroconf.ServiceEntry, 64), make(chan struct{})
		h.tasks.Go(func() {
			defer close(done)
			if err := zeroconf.Browse(ctx, mdnsService, mdnsDomain, entries); err != nil {
				h.cfg.Log.Debug("no mDNS", "error", err)
			}
		})
		h.tasks.Go(func() {
			// Browse blocks on entries, so read for as long as it may write.
			for {
				select {
				case entry, ok := <-entries:
					if !ok {
						return
					}
					h.heard(parseAnnouncement(entry.Text))
				case <-done:
					return
				}
			}
		})
		select {
		case <-h.ctx.Done():
		case <-h.announce:
		}
		cancel()
		if server != nil {
			server.Shutdown()
		}
	}
}

func (h *Host) advertise() *zeroconf.Server {
	text := []string{"id=" + string(h.self)}
	h.mu.Lock()
	if h.window != nil {
		text = append(text, "open="+h.window.name)
	}
	h.mu.Unlock()
	var ips []string
	for _, addr := range parseAddrs(h.Addrs()) {
		text = append(text, "addr="+addr.String())
		if code := addr[0].Code(); code == ma.P_IP4 || code == ma.P_IP6 {
			ips = append(ips, addr[0].Value())
		}
	}
	instance := strings.ToLower(rand.Text())
	server, err := zeroconf.RegisterProxy(instance, mdnsService, mdnsDomain, h.Port(), instance, ips[:min(len(ips), 2)], text, nil)
	if err != nil {
		h.cfg.Log.Debug("no mDNS announcement", "error", err)
	}
	return server
}

// parseAnnouncement reads a TXT record. Name is empty unless a window is open.
func parseAnnouncement(text []string) (n Nearby) {
	for _, field := range text {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "id":
			n.Invite.ID = ID(value)
		case "open":
			n.Name = printable(value)
		case "addr":
			if len(n.Invite.Addrs) < maxAddrs {
				n.Invite.Addrs = append(n.Invite.Addrs, value)
			}
		}
	}
	return n
}

func (h *Host) heard(n Nearby) {
	p, err := n.Invite.ID.Peer()
	if err != nil || n.Invite.ID == h.self {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.links[p]; l != nil {
		l.learn(&l.heard, n.Invite.Addrs)
		if !l.state.Online {
			l.hurry.raise()
		}
	}
	if n.Name == "" {
		return
	}
	for found := range h.nearby {
		select {
		case found <- n:
		default:
		}
	}
}
