package node

import (
	"context"
	"path/filepath"

	"hesper/node/api"
	"hesper/node/forward"
	"hesper/node/pool"
)

func (n *Node) wireForward() error {
	allowed := func() bool { return n.Settings.Get().AllowShell }
	forwards, err := forward.Open(filepath.Join(n.Paths.State, "forwards.db"), forwardPeers{n.Pool}, allowed, &n.Settings.Changed)
	if err != nil {
		return err
	}
	n.OnClose(forwards.Close)
	n.Report(forwards.Problems)
	forwards.Register(n.Router)
	n.Pool.Handle(forward.Protocol, api.RightControl, func(ctx context.Context, s *pool.Stream) { forwards.Serve(ctx, s) })
	return nil
}

type forwardPeers struct{ *pool.Pool }

func (p forwardPeers) Open(ctx context.Context, id api.MachineID) (forward.Stream, error) {
	return p.Pool.Open(ctx, id, forward.Protocol)
}
