package forward

import (
	"bytes"
	"io"
	"testing"
	"time"
)

// recording is a stream whose other side has already said all it will.
type recording struct {
	io.Reader
	io.Writer
}

func (recording) Close() error                    { return nil }
func (recording) CloseWrite() error               { return nil }
func (recording) Reset() error                    { return nil }
func (recording) SetReadDeadline(time.Time) error { return nil }

// Forwards are off here, so that no input makes the test connect to anything.
func FuzzHeader(f *testing.F) {
	f.Add([]byte{0x0b, 0xb8, 'G'})
	f.Add([]byte{1})
	forwards := &Forwards{allowed: func() bool { return false }}
	f.Fuzz(func(t *testing.T, data []byte) {
		var answer bytes.Buffer
		forwards.Serve(t.Context(), recording{bytes.NewReader(data), &answer})
		var want []byte
		if len(data) >= 2 {
			want = []byte{byte(switchedOff)}
		}
		if !bytes.Equal(answer.Bytes(), want) {
			t.Fatalf("answered %v, want %v", answer.Bytes(), want)
		}
	})
}

func TestOnlyOneVerdictConnects(t *testing.T) {
	for v := range 256 {
		if err := verdict(v).explain("mini", 3000); (err == nil) != (verdict(v) == connected) {
			t.Errorf("verdict %d: %v", v, err)
		}
	}
}
