package attach

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func scanAll(pieces ...string) (keys []Key) {
	var s KeyScanner
	for _, piece := range pieces {
		s.Scan([]byte(piece), func(key Key, _ int) { keys = append(keys, key) })
	}
	return slices.Compact(keys)
}

func TestKeysInEveryEncoding(t *testing.T) {
	for want, inputs := range map[Key][]string{
		DetachKey:                 {"\x1d", "\x1b[93;5u", "\x1b[93;5:1u", "\x1b[93;133u", "\x1b[27;5;93~", "\x1b[93|;5u"},
		{Code: '\r'}:              {"\r", "\x1b[13u", "\x1b[57414u"},
		{Code: '\r', Shift: true}: {"\x1b[13;2u", "\x1b[27;2;13~"},
		{Code: Escape}:            {"\x1b", "\x1b[27u", "\x1b[27;1:1u\x1b[27;1:3u"},
		{Code: 'c', Ctrl: true}:   {"\x03", "\x1b[57442;5u\x1b[99;5u"},
		{Code: 'b', Alt: true}:    {"\x1bb"},
		{Code: Backspace}:         {"\x7f", "\x1b[3~"},
		{Code: Other}:             {"\x1b[A", "\x1bOA", "\x1b[<0;3;4M\x1b[<0;3;4m", "\x1b[M !!"},
		{Code: Paste}:             {"\x1b[200~a\r\x1d\x1b[201~", "\x1b[200~a\x1b[2|01~\x1b[I"},
	} {
		for _, input := range inputs {
			if got := scanAll(strings.Split(input, "|")...); !slices.Equal(got, []Key{want}) {
				t.Errorf("%q is %+v, not %+v", input, got, want)
			}
		}
	}
	if got := scanAll("\x1b[I\x1b[O\x1b[<35;1;1M\x1b[<64;1;1M\x1b[MC!!\x1b[93;5:3u\x1b[1;1:3A\x1b[?997;1n"); got != nil {
		t.Errorf("reports count as %+v", got)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add([]byte("a\x1b[200~x\x1b[201~\x1b[93;5u\x1b[M !!\x1bO"), uint8(5))
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		var s KeyScanner
		for piece := range slices.Chunk(input, int(size)+1) {
			s.Scan(piece, func(_ Key, at int) {
				if at < 0 || at >= len(piece) || len(s.params) > maxKey {
					t.Fatalf("a key at %d of %q", at, piece)
				}
			})
		}
	})
}

type replay struct{ io.Reader }

func (replay) Write(p []byte) (int, error) { return len(p), nil }
func (replay) Close() error                { return nil }

func TestALargeRedrawArrivesWholeInAnyPieces(t *testing.T) {
	want := bytes.Repeat([]byte("0123456"), 200_000)
	wire := AppendFrame(AppendJSON(nil, FrameWelcome, Welcome{}), '?', []byte("from a later version"))
	wire = AppendJSON(AppendRedraw(wire, 1000, 500, want), FrameEnd, End{Reason: Exited})
	for _, src := range []io.Reader{bytes.NewReader(wire), iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(wire)))} {
		s, err := Open(replay{src}, Hello{})
		var got []byte
		for err == nil {
			var update Update
			update, err = s.Next()
			got = append(got, update.Data...)
		}
		if _, ended := errors.AsType[*End](err); !ended || !bytes.Equal(got, want) {
			t.Fatalf("%d of %d bytes, then %v", len(got), len(want), err)
		}
	}
}

func FuzzStream(f *testing.F) {
	welcome := AppendJSON(nil, FrameWelcome, Welcome{Run: "r"})
	f.Add(AppendCount(AppendRedraw(welcome, 80, 24, []byte("x")), FrameReceived, 7))
	f.Add([]byte("W\x00\x0f\xff\xff"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		s, err := Open(replay{bytes.NewReader(wire)}, Hello{})
		for err == nil {
			var update Update
			update, err = s.Next()
			if CheckSize(update.Cols, update.Rows) != nil || len(s.frames.buf) > 2*len(wire)+4<<10 {
				t.Fatalf("%+v, with a buffer of %d bytes", update, len(s.frames.buf))
			}
		}
	})
}

func TestANoticeStaysText(t *testing.T) {
	if got := string(AppendNotice(nil, "a\x1b]0;b\a\u009bc")); !strings.Contains(got, " a]0;bc ") {
		t.Fatalf("%q", got)
	}
}
