package term

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"hesper/pty/attach"
)

// lossyStream holds what is written until the test lets some of it arrive.
type lossyStream struct {
	inFlight  []byte
	confirmed uint64
}

func (s *lossyStream) Input(p []byte) error { s.inFlight = append(s.inFlight, p...); return nil }
func (s *lossyStream) Received() uint64     { return s.confirmed }

func TestNoKeystrokeIsLostOrDoubledAcrossStreams(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var k keystrokes
		var typed, arrived []byte
		stream := new(lossyStream)
		reconnect := func(*rapid.T) {
			stream = &lossyStream{confirmed: uint64(len(arrived))}
			k.resume(stream, attach.Welcome{Run: "run", Received: stream.confirmed}, 0)
		}
		t.Repeat(map[string]func(*rapid.T){
			"type": func(t *rapid.T) {
				keys := rapid.SliceOfN(rapid.Byte(), 1, 5).Draw(t, "keys")
				if typed = append(typed, keys...); k.add(keys) != nil {
					t.Fatal("refused")
				}
			},
			"arrive": func(t *rapid.T) {
				n := rapid.IntRange(0, len(stream.inFlight)).Draw(t, "bytes")
				arrived, stream.inFlight = append(arrived, stream.inFlight[:n]...), stream.inFlight[n:]
			},
			"confirm":   func(*rapid.T) { stream.confirmed = uint64(len(arrived)) },
			"break":     func(*rapid.T) { k.pause() },
			"flush":     func(*rapid.T) { k.flush() },
			"reconnect": reconnect,
		})
		reconnect(t)
		if k.flush(); string(arrived)+string(stream.inFlight) != string(typed) {
			t.Fatalf("typed %q; %q and %q arrive", typed, arrived, stream.inFlight)
		}
	})
}

func TestKeysTypedBlindAreDroppedWhenTheyCouldDoHarm(t *testing.T) {
	for name, c := range map[string]struct {
		welcome attach.Welcome
		outage  time.Duration
		want    string
	}{
		"a short outage":          {attach.Welcome{Run: "a"}, time.Second, "y"},
		"a better path, a dialog": {attach.Welcome{Run: "a", Dialog: true}, 0, "y"},
		"an outage, a dialog":     {attach.Welcome{Run: "a", Dialog: true}, time.Second, ""},
		"a long outage":           {attach.Welcome{Run: "a"}, time.Hour, ""},
		"another process":         {attach.Welcome{Run: "b"}, 0, ""},
		"an impossible count":     {attach.Welcome{Run: "a", Received: 1 << 63}, 0, ""},
	} {
		var k keystrokes
		k.resume(new(lossyStream), attach.Welcome{Run: "a"}, 0)
		k.pause()
		next, err := new(lossyStream), k.add([]byte("y"))
		k.resume(next, c.welcome, c.outage)
		if k.flush(); err != nil || string(next.inFlight) != c.want {
			t.Errorf("%s: sent %q, %v", name, next.inFlight, err)
		}
	}
}
