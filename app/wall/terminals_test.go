package wall

import (
	"context"
	"encoding/binary"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/coder/websocket"

	"hesper/node/api"
	"hesper/pty/attach"
)

// mirrors opens viewers that show what is typed into them. "stuck" never opens,
// and "flood" never stops writing.
type mirrors struct{}

type mirror struct {
	attach.Viewer
	floods bool
	typed  chan []byte
	closed chan struct{}
	once   sync.Once
}

func (mirrors) Open(ctx context.Context, agent string, _ attach.Options) (attach.Viewer, error) {
	switch agent {
	case "stuck":
		<-ctx.Done()
		return nil, ctx.Err()
	case "ghost":
		return nil, api.Errorf(api.NotFound, "no agent ghost")
	}
	return &mirror{floods: agent == "flood", typed: make(chan []byte, 1024), closed: make(chan struct{})}, nil
}

func (m *mirror) Next() (attach.Update, error) {
	if m.floods {
		return attach.Update{Kind: attach.Output, Data: make([]byte, 4096)}, nil
	}
	select {
	case p := <-m.typed:
		return attach.Update{Kind: attach.Output, Data: p}, nil
	case <-m.closed:
		return attach.Update{}, io.EOF
	}
}

func (m *mirror) Input(p []byte) error { m.typed <- p; return nil }
func (m *mirror) Close() error         { m.once.Do(func() { close(m.closed) }); return nil }

func (m *mirror) SetOptions(o attach.Options) error {
	if o.ReadOnly {
		return m.Input([]byte("still read-only"))
	}
	return nil
}

type terminals struct {
	t    *testing.T
	conn *websocket.Conn
}

func dialTerminals(t *testing.T, caller api.Caller) terminals {
	s := serve(t, Config{Terminals: mirrors{}, Caller: caller})
	return terminals{t, s.dial("terminals", s.signIn())}
}

func (c terminals) send(kind byte, channel uint32, payload string) {
	c.t.Helper()
	data := append(binary.BigEndian.AppendUint32([]byte{kind}, channel), payload...)
	if err := c.conn.Write(c.t.Context(), websocket.MessageBinary, data); err != nil {
		c.t.Fatal(err)
	}
}

func (c terminals) expect(kind byte, channel uint32, text string) {
	c.t.Helper()
	_, data, err := c.conn.Read(c.t.Context())
	m, _ := parseTerminalMessage(data)
	if err != nil || m.kind != kind || m.channel != channel || !strings.Contains(string(m.payload), text) {
		c.t.Fatalf("got %q, %v; want %c on %d with %q", data, err, kind, channel, text)
	}
}

func TestViewersAreIndependentAndKeepOrder(t *testing.T) {
	c := dialTerminals(t, api.Caller{})
	c.send(kindOpen, 1, `{"agent":"stuck"}`)
	c.send(kindInput, 1, "waits")
	c.send(kindOpen, 2, `{"agent":"ghost"}`)
	c.expect(kindClose, 2, "no agent ghost")
	c.send(kindOpen, 3, `{"agent":"echo"}`)
	for _, key := range "in order" {
		c.send(kindInput, 3, string(key))
	}
	for _, key := range "in order" {
		c.expect(kindOutput, 3, string(key))
	}
}

func TestReadOnlyPageCannotType(t *testing.T) {
	c := dialTerminals(t, api.Caller{ReadOnly: true})
	c.send(kindOpen, 1, `{"agent":"echo","readOnly":false}`)
	c.send(kindInput, 1, "y")
	c.send(kindOptions, 1, `{"readOnly":false}`)
	c.expect(kindOutput, 1, "still read-only")
}

func TestFloodWaitsForThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		c := newChannel(1, &batcher{write: func(data []byte) error { sent += len(data) - headerSize + messageCost; return nil }})
		ctx, stop := context.WithCancelCause(t.Context())
		c.stop = stop
		go c.run(ctx, Config{Terminals: mirrors{}}, []byte(`{"agent":"flood"}`))
		for round := 1; round <= 3; round++ {
			synctest.Wait()
			if sent <= round*window || sent > round*window+4096+messageCost {
				t.Fatalf("round %d: %d bytes were sent", round, sent)
			}
			c.seen(window)
		}
		stop(nil)
	})
}

func TestAnEchoPassesOtherTilesButNotItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written := make(chan string, 8)
		b := &batcher{write: func(data []byte) error { written <- strings.ReplaceAll(string(data), "\x00", ""); return nil }}
		send := func(channel uint32, text string, later bool) {
			if err := b.send(channel, []byte(text), later); err != nil {
				t.Fatal(err)
			}
		}
		send(1, "one", true)
		send(2, "two", true)
		send(3, "echo", false)
		send(2, "focused", false)
		send(1, "last", true)
		for _, want := range []string{"echo", "b\x03one\x03two", "focused", "b\x04last"} {
			if got := <-written; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func FuzzTerminalMessage(f *testing.F) {
	f.Add([]byte("a\x00\x00\x00\x01\x00\x00\x10\x00"))
	f.Add([]byte("s\x00\x00\x00\x01{\"cols\":3}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseTerminalMessage(data)
		if err != nil {
			return
		}
		again := append(newChannel(m.channel, nil).header(nil, m.kind), m.payload...)
		if string(again) != string(data) || (m.kind == kindSeen && len(m.payload) != 4) {
			t.Errorf("%q was read as %+v", data, m)
		}
	})
}
