package node

import (
	"context"
	"log/slog"
	"path/filepath"

	"hesper/crdt"
	"hesper/node/pool"
)

type poolParts struct {
	Docs *crdt.Store
	Pool *pool.Pool
}

func (n *Node) wirePool() error {
	key, err := pool.LoadKey(n.Paths.State)
	if err != nil {
		return err
	}
	if n.Docs, err = crdt.Open(filepath.Join(n.Paths.State, "documents.db"), key, crdt.Options{Log: slog.Default()}); err != nil {
		return err
	}
	n.OnClose(n.Docs.Close)
	n.Pool, err = pool.Open(pool.Config{
		Dir: n.Paths.State, Key: key, Docs: n.Docs, Router: n.Router, Name: n.Name, Listen: n.Listen, NoMDNS: n.NoMDNS,
		Settings: func() pool.Settings {
			now := n.Settings.Get()
			return pool.Settings{MaxTransferMB: now.MaxTransferMB, StaticAddresses: now.StaticAddresses}
		},
	})
	if err != nil {
		return err
	}
	n.OnClose(n.Pool.Close)
	n.Router.Machines = n.Pool
	n.Report(n.Pool.Problems)
	n.Go(n.Pool.Run)
	n.Go(func(ctx context.Context) error {
		return n.Settings.Changed.Until(ctx, func() (bool, error) { n.Pool.Refresh(); return false, nil })
	})
	return nil
}
