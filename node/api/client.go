package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"hesper/node/event"
)

// maxBacklog is how far one call's reader may fall behind. The connection is
// shared, so that call fails and the others carry on.
const maxBacklog = maxLocalAnswer

// ErrDisconnected is wrapped by the error of a call whose connection ended.
// The call may or may not have been served: retry it with the same key.
var ErrDisconnected = errors.New("the connection to the daemon ended")

// Client makes concurrent calls on one connection.
type Client struct {
	conn io.Closer
	wire *wire
	done chan struct{}

	mu     sync.Mutex // guards the rest
	lastID int
	calls  map[string]*pending
	err    error
}

type pending struct {
	replies event.Queue[message]
	backlog atomic.Int64
}

// NewClient takes over a connection to this machine's daemon.
func NewClient(conn io.ReadWriteCloser) *Client { return newClient(conn, maxLocalAnswer) }

// NewPeerClient takes over a connection to another machine.
func NewPeerClient(conn io.ReadWriteCloser) *Client { return newClient(conn, MaxMessage) }

func newClient(conn io.ReadWriteCloser, maxAnswer int) *Client {
	c := &Client{conn: conn, wire: newWire(conn, maxAnswer, MaxMessage), done: make(chan struct{}), calls: map[string]*pending{}}
	c.wire.fromDaemon = maxAnswer == maxLocalAnswer
	go c.receive()
	return c
}

// Close ends the connection and its calls.
func (c *Client) Close() error { return c.conn.Close() }

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Invoke implements [Invoker].
func (c *Client) Invoke(ctx context.Context, req Request, emit Emit) (json.RawMessage, error) {
	id, call, err := c.begin()
	if err != nil {
		return nil, err
	}
	defer c.end(id)
	err = c.wire.write(message{ID: id, Method: req.Op, Params: req.Params, Key: req.Key, Agent: req.Agent})
	if CodeOf(err) == TooLarge {
		return nil, err
	} else if err != nil {
		return nil, disconnected(err)
	}
	for {
		replies, err := call.replies.Take(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range replies {
			switch {
			case m.Error != nil && m.Error.Data != nil:
				return nil, m.Error.Data
			case m.Error != nil:
				return nil, Errorf(Failed, "%s", m.Error.Message)
			case m.Method != itemMethod:
				return m.Result, nil
			}
			call.backlog.Add(-weight(m.Params))
			if err := emit(m.Params); err != nil {
				return nil, err
			}
		}
	}
}

func weight(item json.RawMessage) int64 { return int64(len(item)) + 256 }

func disconnected(cause error) error {
	if errors.Is(cause, io.EOF) {
		return Errorf(Unavailable, "%w", ErrDisconnected)
	}
	return Errorf(Unavailable, "%w: %s", ErrDisconnected, cause.Error())
}

func (c *Client) begin() (json.RawMessage, *pending, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return nil, nil, c.err
	}
	c.lastID++
	id := strconv.Itoa(c.lastID)
	c.calls[id] = &pending{}
	return json.RawMessage(id), c.calls[id], nil
}

// end forgets a call, and cancels it if it has had no answer.
func (c *Client) end(id json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls[string(id)] != nil {
		c.abandon(id)
	}
}

func (c *Client) abandon(id json.RawMessage) {
	delete(c.calls, string(id))
	go func() { _ = c.wire.notify(cancelMethod, notice{ID: id}) }() // the link may be stalled
}

func (c *Client) receive() {
	var err error
	for err == nil {
		var m message
		if m, err = c.wire.read(); err == nil {
			err = c.deliver(m)
		}
	}
	_ = c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = disconnected(err)
	for _, call := range c.calls {
		call.replies.Push(failure(nil, c.err))
	}
	clear(c.calls)
	close(c.done)
}

func (c *Client) deliver(m message) error {
	if m.Method == itemMethod {
		var n notice
		if err := json.Unmarshal(m.Params, &n); err != nil {
			return err
		}
		m.ID, m.Params = n.ID, n.Item
	}
	if m.Error != nil && string(m.ID) == "null" {
		return errors.New(m.Error.Message)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[string(m.ID)]
	switch {
	case call == nil:
		return nil
	case m.Method != itemMethod:
		delete(c.calls, string(m.ID))
	case call.backlog.Add(weight(m.Params)) > maxBacklog:
		c.abandon(m.ID)
		m = failure(nil, Errorf(Busy, "the reader fell too far behind"))
	}
	call.replies.Push(m)
	return nil
}
