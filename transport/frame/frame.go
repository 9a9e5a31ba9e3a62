// Package frame reads and writes the length-prefixed JSON messages that
// Hesper's peer protocols are made of.
package frame

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// MaxSize bounds a frame. Frames carry greetings and headers, never content.
const MaxSize = 256 << 10

// ErrTooLarge reports a frame above MaxSize.
var ErrTooLarge = errors.New("message too large")

// Write sends v as one frame in one write.
func Write(w io.Writer, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if len(body) > MaxSize {
		return fmt.Errorf("message of %d bytes: %w", len(body), ErrTooLarge)
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// Read decodes one frame into v. It reads nothing past the frame's end.
func Read(r io.Reader, v any) error {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > MaxSize {
		return fmt.Errorf("message of %d bytes: %w", size, ErrTooLarge)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, v)
}
