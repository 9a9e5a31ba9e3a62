package node

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"hesper/node/agent"
	"hesper/node/outbox"
)

type outboxParts struct {
	Outbox      *outbox.Box
	Attachments *outbox.Attachments
}

func (n *Node) wireOutbox() (err error) {
	if n.Outbox, err = outbox.Open(filepath.Join(n.Paths.State, "outbox.db"), n.Host); err != nil {
		return err
	}
	n.OnClose(n.Outbox.Close)
	n.Outbox.Serve(n.Router)
	n.Go(n.Outbox.Run)
	n.Go(func(ctx context.Context) error { return n.Outbox.Report(ctx, n.Notices) })

	n.Attachments = &outbox.Attachments{Dir: filepath.Join(n.Paths.State, "attachments"), Box: n.Outbox, Pool: n.Pool, Router: n.Router}
	n.Attachments.Serve()
	n.onStop(n.Host.Changed.Subscribe(func(c agent.Change) {
		if !c.Removed {
			return
		}
		moved := c.Old.Suspended
		err := n.Outbox.Forget(c.Old.ID, moved)
		if !moved { // only the mover knows whether they have arrived
			err = errors.Join(err, n.Attachments.Forget(c.Old.ID))
		}
		if err != nil {
			slog.Warn("cannot drop an agent's messages", "agent", c.Old.ID, "err", err)
		}
	}))
	return nil
}
