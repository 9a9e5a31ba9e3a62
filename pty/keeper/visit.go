package keeper

import (
	"net"
	"os"
	"time"

	"hesper/pty/attach"
	"hesper/pty/rawio"
)

// receiptEvery is how much input a viewer must keep for a change of stream.
const receiptEvery = 4 << 10

// visit is one viewer's connection.
type visit struct {
	viewer
	name     string
	conn     *net.UnixConn
	terminal *attach.TTY // if it was handed over
	keys     attach.KeyScanner
	noteKey  func(attach.Key, int)

	received, receipted uint64
	left                bool
}

func (s *session) serveViewer(conn *net.UnixConn, frames *attach.Reader, greeting []byte, passed *os.File) {
	v, hello, err := s.newVisit(conn, greeting, passed)
	if err != nil {
		_, _ = conn.Write(attach.AppendJSON(nil, attach.FrameEnd, attach.End{Reason: attach.Refused, Text: err.Error()}))
		return
	}
	raw, err := rawio.New(conn)
	if err != nil {
		return
	}
	frames.SetSource(raw)
	if v.out.conn = raw; v.tty {
		v.out.conn = v.terminal.Conn
	}
	if !s.admit(v, hello) {
		_, _ = conn.Write(attach.AppendJSON(nil, attach.FrameEnd, attach.End{Reason: attach.Exited}))
		return
	}
	if v.tty {
		go func() {
			// A terminal that hung up counts as a detach too.
			_ = v.terminal.ReadKeys(func(p []byte) { s.typed(v, p) })
			s.dismiss(v, &attach.End{Reason: attach.Detached})
		}()
	}
	for {
		kind, payload, err := frames.Next()
		if err == nil && kind == attach.FrameEnd {
			s.dismiss(v, &attach.End{Reason: attach.Detached})
			return
		}
		if err != nil || s.obey(v, kind, payload) != nil {
			s.dismiss(v, nil)
			return
		}
	}
}

func (s *session) newVisit(conn *net.UnixConn, greeting []byte, passed *os.File) (*visit, attach.Hello, error) {
	var hello attach.Hello
	if err := attach.ParseJSON(greeting, &hello); err != nil {
		return nil, hello, err
	}
	v := &visit{name: hello.Viewer[:min(len(hello.Viewer), 64)], conn: conn, noteKey: s.typing.note}
	v.Options, v.tty = hello.Options, hello.TTY != nil
	v.out = outlet{mu: &s.mu, progress: func() {
		s.audience.wake()
		s.moved.Broadcast()
	}}
	err := hello.Check()
	if err == nil && v.tty {
		v.terminal, err = attach.HoldTTY(passed, hello)
	}
	return v, hello, err
}

func (s *session) admit(v *visit, hello attach.Hello) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false
	}
	if v.name != "" {
		// From here on the earlier stream's keys are refused, so the count is final.
		for earlier := range s.visits {
			if earlier.name == v.name {
				s.remove(earlier)
				earlier.conn.Close()
			}
		}
		v.received = s.received.values[v.name]
		v.receipted = v.received
	}
	if !hello.Again {
		s.takeSize(v)
	}
	if !v.tty {
		welcome := attach.Welcome{Run: s.run, Received: v.received, Dialog: s.dialog, ReadOnly: v.ReadOnly}
		v.out.send(attach.AppendJSON(nil, attach.FrameWelcome, welcome))
	}
	s.takeScheme(v)
	s.visits[v] = struct{}{}
	s.audience.add(&v.viewer)
	s.touch(time.Now())
	return true
}

func (s *session) obey(v *visit, kind attach.FrameKind, payload []byte) error {
	if kind == attach.FrameInput {
		s.typed(v, payload)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.left {
		return nil
	}
	s.touch(time.Now())
	switch kind {
	case attach.FrameSeen:
		seen, err := attach.ParseCount(payload)
		v.seen = max(v.seen, min(seen, v.sent))
		s.audience.wake()
		return err
	case attach.FrameResize, attach.FrameOptions:
		var o attach.Options
		if err := attach.ParseJSON(payload, &o); err != nil {
			return err
		}
		if err := o.Check(); err != nil {
			return err
		}
		if v.Cols, v.Rows = o.Cols, o.Rows; kind == attach.FrameOptions {
			v.Mode, v.Scrollback, v.Light = o.Mode, o.Scrollback, o.Light
		}
		s.takeScheme(v)
		if s.takeSize(v); kind == attach.FrameOptions || v.Fixed {
			s.audience.restart(&v.viewer)
		}
	}
	return nil
}

func (s *session) takeSize(v *visit) {
	if !v.ReadOnly && v.Mode != attach.Tile && v.Cols > 0 {
		s.resize(v.Cols, v.Rows)
	}
}

// typed passes a person's input to the agent. It waits rather than drop any.
func (s *session) typed(v *visit, p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.input.queued > maxBacklog && !v.left && !v.ReadOnly {
		s.moved.Wait()
	}
	if v.left || s.ended {
		return
	}
	if !v.ReadOnly {
		s.input.send(p)
		before := s.typing.last
		if v.keys.Scan(p, v.noteKey); s.typing.last != before || string(p) == focusIn {
			s.takeSize(v)
		}
	}
	// Ignored input counts too, or a later stream that may type would send it again.
	if v.received += uint64(len(p)); !v.tty && v.received-v.receipted >= receiptEvery {
		v.receipted = v.received
		v.out.send(attach.AppendCount(nil, attach.FrameReceived, v.received))
	}
	s.touch(time.Now())
}

const focusIn = "\x1b[I"

func (s *session) remove(v *visit) {
	v.left = true
	delete(s.visits, v)
	s.audience.remove(&v.viewer)
	if v.name != "" && v.received > 0 {
		s.received.put(v.name, v.received)
	}
	s.moved.Broadcast()
}

// dismiss ends a visit with end, or without one if the viewer has vanished.
func (s *session) dismiss(v *visit, end *attach.End) {
	s.mu.Lock()
	if v.left {
		s.mu.Unlock()
		return
	}
	s.remove(v)
	s.passSchemeOn(v)
	if v.tty && (end == nil || end.Reason != attach.Exited) {
		v.out.drop()
	}
	if end != nil && !v.tty {
		v.out.send(attach.AppendJSON(nil, attach.FrameEnd, end))
	}
	if end != nil {
		s.awaitDrained(&v.out)
	}
	s.mu.Unlock()

	defer v.conn.Close()
	if v.tty && end == nil {
		v.terminal.Restore()
	} else if v.tty {
		v.terminal.Close()
		_, _ = v.conn.Write(attach.AppendJSON(nil, attach.FrameEnd, end))
	}
}

// awaitDrained waits for a viewer's last output to leave, but not for long.
func (s *session) awaitDrained(out *outlet) {
	late := false
	timer := time.AfterFunc(time.Second, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		late = true
		s.moved.Broadcast()
	})
	defer timer.Stop()
	for out.queued > 0 && !late {
		s.moved.Wait()
	}
}
