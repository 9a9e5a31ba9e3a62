package wall

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"hesper/node/api"
	"hesper/pty/attach"
)

// One WebSocket carries many viewers, because browsers open WebSockets one at a
// time. A message is its kind, a big-endian uint32 channel, and a payload.
const (
	kindOpen    = 'o' // JSON: agent and attach.Options
	kindOptions = 's' // JSON: attach.Options
	kindResize  = 'z' // JSON: cols and rows
	kindInput   = 'i'
	kindSeen    = 'a' // uint32: the cost of what the page has parsed since it last said
	kindClose   = 'c' // to the page it carries an api.Error

	kindRedraw = 'r' // uint16 columns and rows, then output
	kindOutput = 'd'
	kindNotice = 'n' // JSON: link and text
	kindBatch  = 'b' // on channel 0: messages, each after its uint32 length

	headerSize = 5
)

const (
	// window is how far a viewer may run ahead of the page. Beyond it the keeper
	// skips output and redraws, so a flood neither lags nor piles up in the browser.
	window = 256 << 10
	// messageCost counts towards the window with every update. Without it, thousands
	// of small ones could stand between a slow page and the echo of a key.
	messageCost = 16 << 10
	maxChannels = 1024
	// maxBacklog is the input that may wait for an agent which is not reading.
	maxBacklog = 16 << 20
)

var errBadMessage = errors.New("malformed terminal message")

type terminalMessage struct {
	kind    byte
	channel uint32
	payload []byte
}

func parseTerminalMessage(data []byte) (terminalMessage, error) {
	if len(data) < headerSize || (data[0] == kindSeen && len(data) != headerSize+4) {
		return terminalMessage{}, errBadMessage
	}
	return terminalMessage{data[0], binary.BigEndian.Uint32(data[1:]), data[headerSize:]}, nil
}

func (s *Server) serveTerminals(ctx context.Context, conn *websocket.Conn) error {
	conn.SetReadLimit(1 << 20)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	channels := map[uint32]*channel{}
	out := &batcher{write: func(data []byte) error { return conn.Write(ctx, websocket.MessageBinary, data) }}
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		m, err := parseTerminalMessage(data)
		if err != nil {
			return err
		}
		switch c := channels[m.channel]; {
		case m.kind == kindOpen && (c != nil || len(channels) >= maxChannels):
			return errBadMessage
		case m.kind == kindOpen:
			c = newChannel(m.channel, out)
			viewing, stop := context.WithCancelCause(ctx)
			c.stop, channels[m.channel] = stop, c
			running.Go(func() { c.run(viewing, s.config, m.payload) })
		case c == nil:
			return errBadMessage
		case m.kind == kindSeen:
			c.seen(binary.BigEndian.Uint32(m.payload))
		case m.kind == kindClose:
			delete(channels, m.channel)
			c.close()
		default:
			c.enqueue(m)
		}
	}
}

// channel is one viewer. It has its own queue, so that an unreachable agent
// holds up no other.
type channel struct {
	id     uint32
	out    *batcher
	isTile atomic.Bool
	stop   context.CancelCauseFunc
	unseen atomic.Int64
	credit chan struct{}
	work   chan struct{}

	mu      sync.Mutex // guards queue and backlog
	queue   []terminalMessage
	backlog int
}

func newChannel(id uint32, out *batcher) *channel {
	return &channel{id: id, out: out, credit: make(chan struct{}, 1), work: make(chan struct{}, 1)}
}

func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (c *channel) seen(bytes uint32) {
	c.unseen.Add(-int64(bytes))
	nudge(c.credit)
}

// close ends the viewer after what was typed before it.
func (c *channel) close() { c.enqueue(terminalMessage{kind: kindClose}) }

func (c *channel) enqueue(m terminalMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlog += headerSize + len(m.payload); c.backlog > maxBacklog {
		c.stop(api.Errorf(api.TooLarge, "the agent has not read the last %d MiB of input", maxBacklog>>20))
		return
	}
	c.queue = append(c.queue, m)
	nudge(c.work)
}

func (c *channel) take() []terminalMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue := c.queue
	c.queue, c.backlog = nil, 0
	return queue
}

func (c *channel) run(ctx context.Context, config Config, request []byte) {
	defer func() { _ = c.sendJSON(kindClose, api.AsError(context.Cause(ctx))) }() // the socket's reader sees a failure too
	var open struct {
		Agent string `json:"agent"`
		attach.Options
	}
	if err := json.Unmarshal(request, &open); err != nil {
		c.stop(errBadMessage)
		return
	}
	open.ReadOnly = config.Caller.ReadOnly
	c.isTile.Store(open.Mode == attach.Tile)
	viewer, err := config.Terminals.Open(ctx, open.Agent, open.Options)
	if err != nil {
		c.stop(err)
		return
	}
	var input sync.WaitGroup
	input.Go(func() {
		c.stop(c.deliver(ctx, viewer, open.ReadOnly))
		_ = viewer.Close() // only to end Next
	})
	c.stop(c.show(ctx, viewer))
	input.Wait()
}

func (c *channel) deliver(ctx context.Context, viewer attach.Viewer, readOnly bool) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.work:
		}
		for _, m := range c.take() {
			if m.kind == kindClose {
				return context.Canceled
			}
			if err := c.apply(viewer, m, readOnly); err != nil {
				return err
			}
		}
	}
}

func (c *channel) apply(viewer attach.Viewer, m terminalMessage, readOnly bool) error {
	var o attach.Options
	switch {
	case readOnly && m.kind != kindOptions:
		return nil
	case m.kind == kindInput:
		return viewer.Input(m.payload)
	case json.Unmarshal(m.payload, &o) != nil:
		return errBadMessage
	case m.kind == kindResize:
		return viewer.Resize(o.Cols, o.Rows)
	case m.kind == kindOptions:
		o.ReadOnly = readOnly
		c.isTile.Store(o.Mode == attach.Tile)
		return viewer.SetOptions(o)
	}
	return errBadMessage
}

func (c *channel) show(ctx context.Context, viewer attach.Viewer) error {
	var buffer []byte
	for {
		for c.unseen.Load() > window {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-c.credit:
			}
		}
		update, err := viewer.Next()
		if err != nil {
			return err
		}
		if update.Kind != attach.Notice {
			c.unseen.Add(int64(len(update.Data)) + messageCost)
		}
		switch update.Kind {
		case attach.Notice:
			err = c.sendJSON(kindNotice, map[string]string{"link": string(update.Link), "text": update.Text})
		case attach.Redraw:
			size := uint32(update.Cols)<<16 | uint32(update.Rows) // viewers check the size
			err = c.out.send(c.id, append(binary.BigEndian.AppendUint32(c.header(nil, kindRedraw), size), update.Data...), false)
		case attach.Output:
			buffer = append(c.header(buffer[:0], kindOutput), update.Data...)
			err = c.out.send(c.id, buffer, c.isTile.Load())
		}
		if err != nil {
			return err
		}
	}
}

func (c *channel) header(buffer []byte, kind byte) []byte {
	return binary.BigEndian.AppendUint32(append(buffer, kind), c.id)
}

func (c *channel) sendJSON(kind byte, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.out.send(c.id, append(c.header(nil, kind), payload...), false)
}
