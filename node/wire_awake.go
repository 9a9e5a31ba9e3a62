package node

import (
	"context"

	"hesper/node/agent"
	"hesper/node/awake"
	"hesper/node/pool"
)

func (n *Node) wireAwake() error {
	guard := &awake.Guard{
		Enabled: func() bool { return n.Settings.Get().KeepAwake },
		States:  n.Host.States,
		Battery: pool.ReadBattery,
		Inhibit: awake.Inhibit,
	}
	n.onStop(n.Host.Changed.Subscribe(func(agent.Change) { guard.Changed() }))
	n.Go(func(ctx context.Context) error {
		return n.Settings.Changed.Until(ctx, func() (bool, error) { guard.Changed(); return false, nil })
	})
	n.Go(guard.Run)
	return nil
}
