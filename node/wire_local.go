package node

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/pty/sock"
)

func (n *Node) wireLocal() error {
	started := time.Now()
	api.NodeStatus.Handle(n.Router, func(context.Context, api.None) (api.Status, error) {
		status := api.Status{Version: api.Version, PID: os.Getpid(), Started: started, Paths: n.Paths, Problems: []string{}}
		n.describe(&status)
		for _, problems := range n.problems {
			status.Problems = append(status.Problems, problems()...)
		}
		return status, nil
	})
	api.NodeShutdown.Handle(n.Router, func(ctx context.Context, _ api.None) (api.None, error) {
		context.AfterFunc(ctx, func() { n.shutdown.Push(struct{}{}) }) // once the answer is out
		return api.None{}, nil
	})
	return n.serveSocket(n.Paths.Socket(), func(ctx context.Context, conn *net.UnixConn) {
		if err := api.Serve(ctx, conn, n.Router, api.CallerOf(ctx)); err != nil {
			slog.Debug("local connection dropped", "err", err)
		}
	})
}

// serveSocket serves this user's connections to path. The context of each
// carries the caller, worked out from the process at the other end.
func (n *Node) serveSocket(path string, serve func(context.Context, *net.UnixConn)) error {
	listener, err := sock.Listen(path)
	if err != nil {
		return err
	}
	n.OnClose(func() error { _ = listener.Close(); return os.Remove(path) })
	n.Go(func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		var conns sync.WaitGroup
		defer conns.Wait()
		for ctx.Err() == nil {
			conn, err := listener.AcceptUnix()
			if err != nil {
				pauseAfter(ctx, err)
				continue
			}
			conns.Go(func() {
				defer func() { _ = conn.Close() }()
				if pid, err := sock.Peer(conn); err == nil {
					serve(api.WithCaller(ctx, n.callerOf(pid)), conn)
				}
			})
		}
		return nil
	})
	return nil
}

// pauseAfter waits out a failed accept, which means that descriptors are short.
func pauseAfter(ctx context.Context, err error) {
	select {
	case <-ctx.Done():
	case <-time.After(200 * time.Millisecond):
		slog.Warn("cannot accept a local connection", "err", err)
	}
}
