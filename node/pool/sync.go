package pool

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"hesper/crdt"
	"hesper/node/api"
)

const (
	syncProtocol = "/hesper/sync/1"
	// A sync that keeps failing on a live link is retried ever more slowly.
	minSyncPause, maxSyncPause = 20 * time.Millisecond, 10 * time.Second
)

// syncWith keeps one sync stream to each member, with network.mu held. The
// machine with the lower id opens it.
func (p *Pool) syncWith(members []api.MachineID) {
	n := &p.network
	if n.syncing == nil {
		n.syncing = map[api.MachineID]context.CancelFunc{}
	}
	for id, stop := range n.syncing {
		if !slices.Contains(members, id) {
			stop()
			delete(n.syncing, id)
		}
	}
	for _, id := range members {
		if id > p.self && n.syncing[id] == nil && n.context().Err() == nil {
			var ctx context.Context
			ctx, n.syncing[id] = context.WithCancel(n.context())
			n.tasks.Go(func() { p.keepSynced(ctx, id) })
		}
	}
}

func (p *Pool) keepSynced(ctx context.Context, id api.MachineID) {
	pause := minSyncPause
	for p.WaitOnline(ctx, id) == nil {
		began := time.Now()
		if s, err := p.Open(ctx, id, syncProtocol); err == nil {
			attempt, cancel := s.untilBetter(ctx)
			p.serveSync(attempt, s)
			cancel()
		}
		if pause = min(2*pause, maxSyncPause); time.Since(began) > time.Second || !p.Online(id) {
			pause = minSyncPause
		}
		select {
		case <-time.After(pause):
		case <-p.view.changed.Next():
		case <-ctx.Done():
			return
		}
	}
}

func (p *Pool) serveSync(ctx context.Context, s *Stream) {
	if err := p.cfg.Docs.Sync(ctx, crdt.Author(s.Peer()), s); err != nil && ctx.Err() == nil {
		slog.Info("sync ended", "machine", p.Name(s.Peer()), "err", err)
	}
}
