package cli

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"hesper/node/api"
)

// mcpBridge passes MCP messages between standard input and output and the daemon.
type mcpBridge struct {
	s  *session
	mu sync.Mutex // guards open and standard output
	// open cancels the requests under way, by id.
	open map[string]*context.CancelFunc
}

func serveMCP(s *session) error {
	b := &mcpBridge{s: s, open: map[string]*context.CancelFunc{}}
	life, abandon := context.WithCancel(s.Context.Context)
	defer abandon()
	var requests sync.WaitGroup
	defer requests.Wait()
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 4*api.MaxMessage)
	for lines.Scan() {
		line := bytes.Clone(bytes.TrimSpace(lines.Bytes()))
		var m struct {
			ID, Result, Error json.RawMessage
			Method            string
			Params            struct {
				RequestID json.RawMessage
				Name      string
			}
		}
		_ = json.Unmarshal(line, &m) // the server judges the fields of a request
		switch {
		case len(line) == 0:
		case !json.Valid(line):
			b.refuse(json.RawMessage("null"), -32700, "the line is not JSON")
		case m.Method == "notifications/cancelled":
			b.cancel(m.Params.RequestID)
		case m.ID != nil && m.Method != "":
			ctx, done := b.begin(life, m.ID)
			requests.Go(func() {
				defer done()
				if m.Params.Name == api.ToolName(api.AgentsWait.Name) {
					line = pinWait(ctx, s, line)
				}
				b.relay(ctx, m.ID, line)
			})
		case m.Method == "" && m.Result == nil && m.Error == nil:
			b.refuse(m.ID, -32600, "the line is not one request, notification or response; batches are not taken")
		}
	}
	// A script that pipes requests in gets its answers; a client that has gone leaves no wait behind.
	time.AfterFunc(2*time.Second, abandon)
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return api.Errorf(api.TooLarge, "a message is over the limit of %d MiB", api.MaxMessage>>20)
	}
	return lines.Err()
}

func (b *mcpBridge) begin(life context.Context, id json.RawMessage) (_ context.Context, done func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ctx, cancel := context.WithCancel(life)
	b.open[string(id)] = &cancel
	return ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if cancel(); b.open[string(id)] == &cancel { // a client that has its answer may reuse the id
			delete(b.open, string(id))
		}
	}
}

func (b *mcpBridge) cancel(id json.RawMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cancel := b.open[string(id)]; cancel != nil {
		(*cancel)()
	}
}

// relay repeats a request that a restart of the daemon cut off. Its key makes
// that harmless.
func (b *mcpBridge) relay(ctx context.Context, id, message json.RawMessage) {
	params, err := api.Marshal(api.MCPMessage{Message: message})
	if err == nil {
		_, err = b.s.daemon.Persist(ctx, api.Request{Op: api.MCPExchange.Name, Params: params, Key: rand.Text()}, b.write)
	}
	if err != nil && ctx.Err() == nil {
		b.refuse(id, -32603, err.Error())
	}
}

func (b *mcpBridge) refuse(id json.RawMessage, code int, message string) {
	raw, _ := api.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message}})
	_ = b.write(raw)
}

func (b *mcpBridge) write(message json.RawMessage) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := os.Stdout.Write(append(message, '\n'))
	return err
}
