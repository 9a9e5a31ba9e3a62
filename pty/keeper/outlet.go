package keeper

import (
	"slices"
	"sync"

	"hesper/pty/rawio"
)

// outlet writes to a descriptor without ever waiting for it. What does not fit
// is queued for a goroutine that lives until the queue is empty. Its methods
// are called with mu held.
type outlet struct {
	mu   sync.Locker
	conn *rawio.Conn
	// progress is called, with mu held, when queued bytes have left.
	progress func()

	queue  [][]byte // queue[0] is being written
	queued int
	failed bool
}

func (o *outlet) send(p []byte) {
	if o.failed || len(p) == 0 {
		return
	}
	if len(o.queue) == 0 {
		n, err := o.conn.TryWrite(p)
		if o.failed = err != nil; o.failed || n == len(p) {
			return
		}
		p = p[n:]
		go o.drain()
	}
	o.queued += len(p)
	if last := len(o.queue) - 1; last > 0 && len(o.queue[last]) < 32<<10 {
		o.queue[last] = append(o.queue[last], p...)
	} else {
		o.queue = append(o.queue, slices.Clone(p))
	}
}

// drop forgets the sends that have not begun.
func (o *outlet) drop() {
	if len(o.queue) > 1 {
		clear(o.queue[1:])
		o.queue, o.queued = o.queue[:1], len(o.queue[0])
	}
}

func (o *outlet) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		p := o.queue[0]
		o.mu.Unlock()
		_, err := o.conn.Write(p)
		o.mu.Lock()
		o.queue, o.queued = o.queue[1:], o.queued-len(p)
		if o.failed = err != nil; o.failed || len(o.queue) == 0 {
			o.queue, o.queued = nil, 0
		}
		o.progress()
	}
}
