package transport

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"golang.org/x/sys/unix"
)

// networkSettle gathers the burst of kernel messages that one change makes.
const networkSettle = 100 * time.Millisecond

// followNetwork reacts when an interface, address or route changes, which is
// also how waking from sleep shows.
func (h *Host) followNetwork() {
	changed := newSignal()
	h.tasks.Go(func() {
		if err := watchKernel(h.ctx, changed); h.ctx.Err() == nil {
			h.cfg.Log.Warn("network changes will be noticed late", "error", err)
		}
	})
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-changed:
		}
		time.Sleep(networkSettle)
		select {
		case <-changed:
		default:
		}
		h.networkChanged()
	}
}

func watchKernel(ctx context.Context, changed signal) error {
	fd, err := openRouteSocket()
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return err
	}
	socket := os.NewFile(uintptr(fd), "route socket")
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	message := make([]byte, 16<<10)
	for {
		n, err := socket.Read(message)
		overflow := errors.Is(err, unix.ENOBUFS)
		if err != nil && !overflow {
			return err
		}
		if overflow || isNetworkChange(message[:n]) {
			changed.raise()
		}
	}
}

func (h *Host) networkChanged() {
	if ips, err := manet.InterfaceMultiaddrs(); err == nil {
		for _, conn := range h.p2p.Network().Conns() {
			local := conn.LocalMultiaddr()
			gone := len(local) > 0 && !manet.IsIPUnspecified(local) && !manet.IsIPLoopback(local) && !isRelayed(conn.RemoteMultiaddr()) &&
				!slices.ContainsFunc(ips, func(ip ma.Multiaddr) bool { return ip.Equal(local[:1]) })
			if gone {
				_ = conn.Close()
			}
		}
	}
	h.mu.Lock()
	for _, l := range h.links {
		l.hurry.raise()
		go l.probe(func(*path) bool { return true })
	}
	for _, r := range h.relays {
		r.wake.raise()
	}
	h.mu.Unlock()
	h.announce.raise()
	h.cfg.OnAddrs()
}
