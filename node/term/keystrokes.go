package term

import (
	"sync"
	"time"

	"hesper/node/api"
	"hesper/pty/attach"
)

const (
	// maxHeld is how much input waits for a connection.
	maxHeld = 4 << 20
	// holdFor is the longest outage after which what was typed is still delivered.
	holdFor = 30 * time.Second
)

// inputStream is what keystrokes needs of an attach.Stream.
type inputStream interface {
	Input([]byte) error
	Received() uint64
}

// keystrokes carries a viewer's input across changes of stream. It keeps what
// the keeper has not confirmed, and sends a new stream just what is missing.
type keystrokes struct {
	// sending orders writes. It is taken before mu, and may be held for long.
	sending sync.Mutex

	mu     sync.Mutex
	stream inputStream // nil between streams
	begun  bool
	run    string
	held   []byte // never changed in place, so it can be written without mu
	base   uint64 // the count of the bytes before held
	sent   int    // how much of held the stream has had
}

func (k *keystrokes) add(p []byte) error {
	k.mu.Lock()
	if k.stream != nil {
		k.confirm(min(k.stream.Received(), k.base+uint64(k.sent)))
	} else if len(k.held)+len(p) > maxHeld {
		k.mu.Unlock()
		return api.Errorf(api.TooLarge, "over %d MiB of input cannot wait for the connection", maxHeld>>20)
	}
	k.held = append(k.held, p...)
	k.mu.Unlock()
	k.flush()
	return nil
}

func (k *keystrokes) confirm(count uint64) {
	if count > k.base {
		n := int(count - k.base)
		k.held, k.base, k.sent = k.held[n:], count, max(k.sent-n, 0)
	}
}

func (k *keystrokes) flush() {
	k.sending.Lock()
	defer k.sending.Unlock()
	k.mu.Lock()
	stream, unsent := k.stream, k.held[k.sent:]
	k.sent = len(k.held)
	k.mu.Unlock()
	if stream != nil && len(unsent) > 0 {
		_ = stream.Input(unsent) // the next stream's Welcome says what got through
	}
}

// resume goes on with a new stream, after an outage of that length or none.
// The caller then calls flush. Input is dropped if it was meant for another
// process, or was typed blind and is old or might answer a dialog.
func (k *keystrokes) resume(stream inputStream, w attach.Welcome, outage time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	sameRun := !k.begun || w.Run == k.run
	plausible := w.Received >= k.base && w.Received-k.base <= uint64(len(k.held))
	if sameRun && plausible && (outage == 0 || outage < holdFor && !w.Dialog) {
		k.confirm(w.Received)
	} else {
		k.held, k.base = nil, w.Received
	}
	k.stream, k.begun, k.run, k.sent = stream, true, w.Run, 0
}

// pause holds further input for the next stream.
func (k *keystrokes) pause() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stream = nil
}
