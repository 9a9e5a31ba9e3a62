// Package daemon reaches this machine's hesperd, and starts it when none runs.
package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/pty/sock"
)

// restartWait is how long a read waits for a daemon that is being replaced.
const restartWait = 10 * time.Second

// Conn is an api.Invoker that connects at its first call, and again after the
// daemon has been replaced.
type Conn struct {
	paths api.Paths

	mu     sync.Mutex // guards client
	client *api.Client
}

// Connect returns a Conn to the daemon that serves paths.
func Connect(paths api.Paths) *Conn { return &Conn{paths: paths} }

// Close ends the connection, if there is one.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		_ = c.client.Close()
	}
}

// Invoke implements api.Invoker. A wait, a start or a send
// carries on across a restart of the daemon.
func (c *Conn) Invoke(ctx context.Context, req api.Request, emit api.Emit) (json.RawMessage, error) {
	req.Key = cmp.Or(req.Key, rand.Text())
	if repeatable(req) {
		return c.Persist(ctx, req, emit)
	}
	client, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return client.Invoke(ctx, req, emit)
}

// repeatable reports whether a call only reads, or stores its key with its effect.
func repeatable(req api.Request) bool {
	switch op := api.Lookup(req.Op); op {
	case nil:
		return false
	case api.AgentsSend.Decl:
		var send api.SendText
		return json.Unmarshal(req.Params, &send) == nil && len(send.Keys) == 0
	case api.AgentsNew.Decl, api.AgentsReport.Decl:
		return true
	default:
		return op.ReadOnly && !op.Feed
	}
}

// Persist makes a call that is safe to repeat, again after each restart of the
// daemon that cuts it off.
func (c *Conn) Persist(ctx context.Context, req api.Request, emit api.Emit) (json.RawMessage, error) {
	for restarts := 0; ; restarts++ {
		client, err := c.connect(ctx)
		if err != nil {
			return nil, err
		}
		result, err := client.Invoke(ctx, req, emit)
		if restarts == 20 || !errors.Is(err, api.ErrDisconnected) {
			return result, err
		}
		_ = client.Close()
		<-client.Done()
		_ = awaitSocket(ctx, c.paths, restartWait, nil) // else connect starts one, or says why not
	}
}

func (c *Conn) connect(ctx context.Context) (*api.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		select {
		case <-c.client.Done():
		default:
			return c.client, nil
		}
	}
	conn, err := sock.Dial(c.paths.Socket())
	if err != nil {
		if err := Start(ctx, c.paths); err != nil {
			return nil, err
		}
		if conn, err = sock.Dial(c.paths.Socket()); err != nil {
			return nil, api.Errorf(api.Unavailable, "reach the daemon: %w", err)
		}
	}
	if _, err := sock.Peer(conn); err != nil {
		return nil, errors.Join(api.Errorf(api.Forbidden, "%s: %w", c.paths.Socket(), err), conn.Close())
	}
	c.client = api.NewClient(conn)
	return c.client, nil
}
