package term

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"hesper/pty/attach"
)

func packedStream(t testing.TB, frames []byte) []byte {
	var wire bytes.Buffer
	if err := copyPacked(&wire, bytes.NewReader(frames)); err != nil {
		t.Fatal(err)
	}
	return wire.Bytes()
}

func unpacked(wire []byte) ([]byte, error) {
	r, err := unpack(iotest.HalfReader(bytes.NewReader(wire)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func keeperFrames(screen int) []byte {
	frames := attach.AppendJSON(nil, attach.FrameWelcome, attach.Welcome{Run: "1"})
	frames = attach.AppendRedraw(frames, 80, 24, bytes.Repeat([]byte("x"), screen))
	return attach.AppendData(frames, attach.FrameOutput, []byte("later"))
}

func TestPackingKeepsEveryByte(t *testing.T) {
	refusal := attach.AppendJSON(nil, attach.FrameEnd, attach.End{Reason: attach.Refused})
	for _, frames := range [][]byte{keeperFrames(0), keeperFrames(50_000), keeperFrames(3 * attach.MaxFrame), refusal} {
		wire := packedStream(t, frames)
		if got, err := unpacked(wire); err != nil || !bytes.Equal(got, frames) {
			t.Errorf("%d bytes came back as %d: %v", len(frames), len(got), err)
		}
		if len(frames) > 10_000 && len(wire) > len(frames)-10_000 {
			t.Errorf("%d bytes took %d on the wire", len(frames), len(wire))
		}
	}
	if got, err := unpacked(refusal); err != nil || !bytes.Equal(got, refusal) {
		t.Errorf("a daemon's refusal came back as %q: %v", got, err)
	}
}

func TestUnpackRefusesTooMuch(t *testing.T) {
	encoder, err := packer()
	if err != nil {
		t.Fatal(err)
	}
	wire := attach.AppendFrame(nil, framePacked, encoder.EncodeAll(make([]byte, maxPacked+1), nil))
	if _, err := unpacked(wire); !errors.Is(err, attach.ErrFrame) {
		t.Errorf("got %v, want a malformed frame", err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(packedStream(f, keeperFrames(1000)))
	f.Fuzz(func(t *testing.T, wire []byte) {
		if got, _ := unpacked(wire); len(got) > len(wire)+maxPacked+5 {
			t.Errorf("%d bytes became %d", len(wire), len(got))
		}
	})
}
