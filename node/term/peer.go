package term

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"hesper/node/api"
	"hesper/node/pool"
	"hesper/pty/attach"
	"hesper/pty/keeper"
	"hesper/pty/rawio"
)

// greetingPatience bounds the wait for a Hello, and for its Welcome.
const greetingPatience = 20 * time.Second

// servePeer joins another machine's viewer to a keeper here. After the Hello it
// only copies bytes: the keeper checks every frame.
func (s *Service) servePeer(ctx context.Context, stream *pool.Stream) {
	var hello attach.Hello
	frames := attach.NewReader(stream)
	_ = stream.SetReadDeadline(time.Now().Add(greetingPatience))
	if frames.Expect(attach.FrameHello, &hello) != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})

	rules := s.Rules.Next()
	asked := hello
	id, readOnly, err := s.admitPeer(ctx, asked)
	var conn io.ReadWriteCloser
	if err == nil {
		conn, err = s.dialHere(id, hello.Options)
	}
	if err != nil {
		sendEnd(stream, err)
		return
	}
	defer conn.Close()
	hello.TTY, hello.ReadOnly = nil, readOnly
	if _, err := conn.Write(attach.AppendJSON(nil, attach.FrameHello, hello)); err != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = copyPacked(stream, conn)
	}()
	go func() {
		_, _ = io.Copy(conn, frames.Rest())
		conn.Close()
	}()
	for {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-rules:
			rules = s.Rules.Next()
			if _, now, err := s.admitPeer(ctx, asked); err != nil || now != readOnly {
				_ = stream.Reset() // the viewer connects again, under the new rules
				return
			}
		}
	}
}

// admitPeer lets a tile show what it may not type into.
func (s *Service) admitPeer(ctx context.Context, hello attach.Hello) (id api.AgentID, readOnly bool, err error) {
	id, err = s.admit(ctx, hello.Agent, hello.Options)
	if api.CodeOf(err) == api.Forbidden && !hello.Fixed && !hello.ReadOnly {
		hello.ReadOnly = true
		id, err = s.admit(ctx, hello.Agent, hello.Options)
	}
	return id, hello.ReadOnly, err
}

// dialHere connects to the keeper of an agent of this machine, or to the
// screen that it left.
func (s *Service) dialHere(id api.AgentID, o attach.Options) (io.ReadWriteCloser, error) {
	r, here := s.Host.Get(id)
	if !here {
		return nil, &attach.End{Reason: attach.Elsewhere}
	}
	conn, err := keeper.Connect(s.Host.RunDir(r))
	if errors.Is(err, keeper.ErrGone) {
		final := new(bytes.Buffer)
		return recorded{final}, keeper.ServeFinal(final, s.Host.RunDir(r), o)
	}
	if err != nil {
		return nil, err
	}
	raw, err := rawio.New(conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return keeperConn{raw, conn}, nil
}

type keeperConn struct {
	*rawio.Conn
	socket *net.UnixConn
}

func (c keeperConn) Close() error { return c.socket.Close() }

// recorded is a connection whose other end has said all it will, and does not listen.
type recorded struct{ io.Reader }

func (recorded) Write(p []byte) (int, error) { return len(p), nil }
func (recorded) Close() error                { return nil }

// peerConn is a viewer's end of a stream to another daemon.
type peerConn struct {
	*pool.Stream
	unpacked io.Reader
}

func (c *peerConn) Read(p []byte) (n int, err error) {
	if c.unpacked == nil {
		if c.unpacked, err = unpack(c.Stream); err != nil {
			return 0, err
		}
	}
	return c.unpacked.Read(p)
}

// Close never waits for a link that may be dead.
func (c *peerConn) Close() error { return c.Reset() }
