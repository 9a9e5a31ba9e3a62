package wall

import (
	"encoding/binary"
	"sync"
	"time"
)

// batchEvery is a frame of the page, which paints no tile sooner.
const batchEvery = 16 * time.Millisecond

// batcher sends the updates of background tiles together, because a browser
// spends more on receiving a message than on parsing what is in it.
type batcher struct {
	write func([]byte) error

	mu       sync.Mutex // guards the rest, and orders writes
	batch    []byte
	channels map[uint32]bool // those that have something in batch
	err      error
}

// send writes a channel's message now, ahead of other channels' that wait, or later.
func (b *batcher) send(channel uint32, message []byte, later bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !later {
		if b.channels[channel] {
			b.flush()
		}
		return b.write(message)
	}
	if b.batch == nil {
		b.batch, b.channels = []byte{kindBatch, 0, 0, 0, 0}, map[uint32]bool{}
		time.AfterFunc(batchEvery, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.flush()
		})
	}
	b.channels[channel] = true
	b.batch = append(binary.BigEndian.AppendUint32(b.batch, uint32(len(message))), message...)
	return b.err
}

func (b *batcher) flush() {
	if b.batch != nil {
		b.err = b.write(b.batch)
	}
	b.batch, b.channels = nil, nil
}
