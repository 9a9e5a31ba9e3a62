package attach

import (
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"
)

// Stream is a Viewer on one connection. Next returns an *End when the other
// side ends it.
type Stream struct {
	Welcome Welcome

	conn          io.ReadWriteCloser
	frames        *Reader
	seen, claimed uint64
	received      atomic.Uint64
	closed        atomic.Bool

	mu  sync.Mutex // orders writes, and guards out
	out []byte
}

// Open greets a keeper, or a daemon that leads to one, and waits for the
// Welcome. It closes conn on failure.
func Open(conn io.ReadWriteCloser, hello Hello) (*Stream, error) {
	s := &Stream{conn: conn, frames: NewReader(conn)}
	_, err := conn.Write(AppendJSON(nil, FrameHello, hello))
	if err == nil {
		err = s.frames.Expect(FrameWelcome, &s.Welcome)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	s.received.Store(s.Welcome.Received)
	return s, nil
}

// Next implements Viewer.
func (s *Stream) Next() (Update, error) {
	if s.seen-s.claimed >= SeenEvery {
		s.claimed = s.seen
		// Not from this goroutine, which must keep reading while a long paste
		// blocks the writes. A failure shows up in the next read.
		go s.send(AppendCount(nil, FrameSeen, s.seen)) //nolint:errcheck // see above
	}
	for {
		kind, payload, err := s.frames.Next()
		if err != nil {
			if s.closed.Load() {
				err = io.EOF
			}
			return Update{}, err
		}
		switch kind {
		case FrameOutput:
			s.seen += uint64(len(payload))
			return Update{Kind: Output, Data: payload}, nil
		case FrameRedraw:
			return s.redraw(payload)
		case FrameReceived:
			n, err := ParseCount(payload)
			if err != nil {
				return Update{}, err
			}
			s.received.Store(n)
		case FrameEnd:
			return Update{}, parseEnd(payload)
		}
	}
}

func (s *Stream) redraw(payload []byte) (Update, error) {
	if len(payload) < 4 {
		return Update{}, ErrFrame
	}
	cols, rows := int(binary.BigEndian.Uint16(payload)), int(binary.BigEndian.Uint16(payload[2:]))
	if cols == 0 || CheckSize(cols, rows) != nil {
		return Update{}, ErrFrame
	}
	s.seen += uint64(len(payload) - 4)
	return Update{Kind: Redraw, Cols: cols, Rows: rows, Data: payload[4:]}, nil
}

// Received returns how many bytes of this viewer's input are known to have arrived.
func (s *Stream) Received() uint64 { return s.received.Load() }

// Input implements Viewer.
func (s *Stream) Input(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = AppendData(s.out[:0], FrameInput, p)
	_, err := s.conn.Write(s.out)
	if cap(s.out) > pieceSize {
		s.out = nil
	}
	return err
}

// Resize implements Viewer.
func (s *Stream) Resize(cols, rows int) error {
	if err := CheckSize(cols, rows); err != nil {
		return err
	}
	return s.send(AppendJSON(nil, FrameResize, Options{Cols: cols, Rows: rows}))
}

// SetOptions implements Viewer.
func (s *Stream) SetOptions(o Options) error {
	if err := o.Check(); err != nil {
		return err
	}
	return s.send(AppendJSON(nil, FrameOptions, o))
}

// Close implements Viewer.
func (s *Stream) Close() error {
	s.closed.Store(true)
	return s.conn.Close()
}

func (s *Stream) send(frames []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.conn.Write(frames)
	return err
}
