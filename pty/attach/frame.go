package attach

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// FrameKind is the first byte of a frame. A four-byte big-endian length and
// the payload follow. Both sides skip kinds they do not know.
type FrameKind byte

// Frames from a viewer.
const (
	FrameHello   FrameKind = 'H' // Hello
	FrameInput   FrameKind = 'i' // keystrokes
	FrameResize  FrameKind = 'z' // Options, of which only the size counts
	FrameOptions FrameKind = 'm' // Options
	FrameSeen    FrameKind = 's' // a count: bytes of redraws and output taken from this stream
)

// Frames from a keeper.
const (
	FrameWelcome  FrameKind = 'W' // Welcome
	FrameRedraw   FrameKind = 'R' // two 16-bit numbers, columns and rows, then terminal data
	FrameOutput   FrameKind = 'o' // terminal data
	FrameReceived FrameKind = 'k' // a count: bytes of input taken from this viewer
	FrameEnd      FrameKind = 'E' // End
)

const (
	// MaxFrame is the largest payload of the viewer protocol.
	MaxFrame = 1 << 20
	// SeenEvery is how much output a viewer takes before it says so.
	SeenEvery = 32 << 10

	headerSize = 5
	pieceSize  = 64 << 10
)

// ErrFrame marks bytes that are not this protocol.
var ErrFrame = errors.New("malformed terminal frame")

// Hello opens a stream.
type Hello struct {
	Options
	// Agent tells a daemon which keeper is meant.
	Agent string `json:"agent,omitempty"`
	// Viewer is a random name that stays the same when a viewer changes
	// streams. A Hello ends the earlier stream of that name.
	Viewer string `json:"viewer,omitempty"`
	// Again marks a later stream of a viewer, which does not take the size.
	Again bool `json:"again,omitempty"`
	// TTY comes with a descriptor.
	TTY *TTYState `json:"tty,omitempty"`
}

// Welcome accepts a Hello.
type Welcome struct {
	Run      string `json:"run"`                // names this run of the agent
	Received uint64 `json:"received,omitempty"` // bytes of input that this run has taken from this viewer
	Dialog   bool   `json:"dialog,omitempty"`   // the agent reports that it waits for an answer
	ReadOnly bool   `json:"readOnly,omitempty"` // input will be ignored
}

// Reason says why a stream ended.
type Reason string

// The reasons.
const (
	Exited    Reason = "exited"    // this run of the agent is over
	Detached  Reason = "detached"  // the person pressed Ctrl-]
	Elsewhere Reason = "elsewhere" // ask again where the agent is
	Refused   Reason = "refused"   // asking again will not help
)

// End is the last frame of a stream, and the error that reading it gives.
type End struct {
	Reason Reason `json:"reason"`
	Text   string `json:"text,omitempty"`
	// Code and Hint are those of a daemon's refusal.
	Code string `json:"code,omitempty"`
	Hint string `json:"hint,omitempty"`
}

func (e *End) Error() string {
	if e.Text == "" {
		return string(e.Reason)
	}
	return e.Text
}

// AppendFrame appends one frame to dst.
func AppendFrame(dst []byte, kind FrameKind, payload []byte) []byte {
	return append(appendHeader(dst, kind, len(payload)), payload...)
}

func appendHeader(dst []byte, kind FrameKind, size int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, byte(kind)), uint32(size))
}

// AppendJSON appends a frame that holds v, which must be plain data.
func AppendJSON(dst []byte, kind FrameKind, v any) []byte {
	payload, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return AppendFrame(dst, kind, payload)
}

// AppendCount appends a frame that holds a count.
func AppendCount(dst []byte, kind FrameKind, n uint64) []byte {
	return binary.BigEndian.AppendUint64(appendHeader(dst, kind, 8), n)
}

// ParseCount reads the payload of a frame made by AppendCount.
func ParseCount(payload []byte) (uint64, error) {
	if len(payload) < 8 {
		return 0, ErrFrame
	}
	return binary.BigEndian.Uint64(payload), nil
}

// AppendData appends as many frames of one kind as data needs.
func AppendData(dst []byte, kind FrameKind, data []byte) []byte {
	for len(data) > 0 {
		n := min(len(data), pieceSize)
		dst, data = AppendFrame(dst, kind, data[:n]), data[n:]
	}
	return dst
}

// AppendRedraw appends the frames of a redraw.
func AppendRedraw(dst []byte, cols, rows int, data []byte) []byte {
	n := min(len(data), MaxFrame-4)
	dst = appendHeader(dst, FrameRedraw, 4+n)
	dst = binary.BigEndian.AppendUint16(dst, uint16(cols))
	dst = binary.BigEndian.AppendUint16(dst, uint16(rows))
	return AppendData(append(dst, data[:n]...), FrameOutput, data[n:])
}

// Reader splits a stream into frames.
type Reader struct {
	// Limit is the largest payload accepted; MaxFrame at first.
	Limit int

	src        io.Reader
	buf        []byte
	start, end int
}

// NewReader reads frames from src.
func NewReader(src io.Reader) *Reader {
	return &Reader{Limit: MaxFrame, src: src, buf: make([]byte, 4<<10)}
}

// SetSource changes where further bytes come from, keeping those already read.
func (r *Reader) SetSource(src io.Reader) { r.src = src }

// Next returns the next frame. The payload is valid until the next call.
func (r *Reader) Next() (FrameKind, []byte, error) {
	if err := r.fill(headerSize); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(r.buf[r.start+1:])
	if uint64(size) > uint64(r.Limit) {
		return 0, nil, fmt.Errorf("%w: %d bytes, over the limit of %d", ErrFrame, size, r.Limit)
	}
	if err := r.fill(headerSize + int(size)); err != nil {
		return 0, nil, err
	}
	frame := r.buf[r.start : r.start+headerSize+int(size)]
	r.start += len(frame)
	return FrameKind(frame[0]), frame[headerSize:], nil
}

// Expect decodes the next frame, which must be of the given kind, into v.
// An End in its place is returned as the error.
func (r *Reader) Expect(want FrameKind, v any) error {
	kind, payload, err := r.Next()
	switch {
	case err != nil:
		return err
	case kind == want:
		return ParseJSON(payload, v)
	case kind == FrameEnd:
		return parseEnd(payload)
	}
	return fmt.Errorf("%w: kind %q in place of %q", ErrFrame, kind, want)
}

// Rest returns the bytes after the last frame read, for a relay to copy.
func (r *Reader) Rest() io.Reader {
	return io.MultiReader(bytes.NewReader(r.buf[r.start:r.end]), r.src)
}

// ParseJSON reads the payload of a frame made by AppendJSON.
func ParseJSON(payload []byte, v any) error {
	if err := json.Unmarshal(payload, v); err != nil {
		return fmt.Errorf("%w: %w", ErrFrame, err)
	}
	return nil
}

func parseEnd(payload []byte) error {
	end := new(End)
	if err := ParseJSON(payload, end); err != nil {
		return err
	}
	return end
}

// fill reads until n bytes are buffered. The buffer grows only as bytes arrive,
// so a length field alone claims no memory.
func (r *Reader) fill(n int) error {
	if r.start == r.end {
		r.start, r.end = 0, 0
	}
	for r.end-r.start < n {
		if r.end == len(r.buf) {
			held := r.buf[r.start:r.end]
			if len(r.buf) < max(n, pieceSize) {
				r.buf = make([]byte, 2*len(r.buf))
			}
			r.start, r.end = 0, copy(r.buf, held)
		}
		m, err := r.src.Read(r.buf[r.end:])
		r.end += m
		if err != nil && r.end-r.start < n {
			if errors.Is(err, io.EOF) && r.end > r.start {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	return nil
}
