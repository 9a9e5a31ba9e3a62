// Package bulk moves files over a stream that shares its connection with
// terminals. It keeps the network's queues almost empty, so that a keystroke
// does not wait behind a file, and it resumes and verifies what it moves.
package bulk

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"time"
)

const (
	chunkSize = 16 << 10
	minWindow = 2 * chunkSize
	maxWindow = 16 << 20
	// targetQueue is the delay that a transfer may add to the round trip.
	targetQueue = 4 * time.Millisecond
	// baseLifetime lets the shortest round trip be forgotten when the route
	// gets longer. Otherwise the window would stay at its minimum.
	baseLifetime = 10 * time.Second
	// After rampAfter rounds without a queue, the window grows in large steps.
	rampAfter = 3
	// giveUp, in place of an acknowledgement, is followed by the reason.
	giveUp = 0
)

// window decides how many bytes may be unacknowledged. Once a round trip it
// scales itself by (base + targetQueue) / the round's round trip, which settles
// where the link is full and targetQueue's worth of data waits.
//
// A round's round trip is its shortest. A standing queue delays every chunk,
// while Wi-Fi and a busy CPU delay only some, and are no reason to slow down.
type window struct {
	// earlier is the size under which this round's chunks were sent.
	size, earlier int64
	// calm counts the rounds in a row that met no queue at all.
	calm int

	base, nextBase time.Duration
	baseSince      time.Time

	// A round ends when roundEnd has been acknowledged.
	roundEnd int64
	shortest time.Duration
}

func newWindow(now time.Time) *window {
	return &window{size: 2 * minWindow, earlier: 2 * minWindow, calm: rampAfter, baseSince: now}
}

// shorter takes 0 for a round trip that has not been measured.
func shorter(known, sample time.Duration) time.Duration { return min(cmp.Or(known, sample), sample) }

// acknowledge takes the round trip of the chunk that ended at acked.
func (w *window) acknowledge(now time.Time, roundTrip time.Duration, acked, sent int64) {
	roundTrip = max(roundTrip, time.Microsecond)
	w.base, w.nextBase, w.shortest = shorter(w.base, roundTrip), shorter(w.nextBase, roundTrip), shorter(w.shortest, roundTrip)
	if acked < w.roundEnd {
		return
	}
	roundTrip, w.shortest, w.roundEnd = w.shortest, 0, sent
	if now.Sub(w.baseSince) > baseLifetime {
		// Only a base that even the smallest window cannot reach has moved.
		// Any other would creep up by our own queue, every time.
		if w.size == minWindow {
			w.base = w.nextBase
		}
		w.nextBase, w.baseSince = 0, now
	}
	scale := float64(w.base+targetQueue) / float64(roundTrip)
	if w.calm++; roundTrip > w.base+targetQueue/4 {
		w.calm = 0
	}
	if w.calm >= rampAfter {
		scale = max(scale, 2)
	}
	// Scaling the present size would correct twice for one queue, and swing.
	wanted := int64(float64(w.earlier) * min(scale, 2))
	w.size, w.earlier = min(max((w.size+wanted)/2, minWindow), maxWindow), w.size
}

// gap spreads a window's chunks over the round trip, a little faster than they
// drain, so that a window that grows does not leave in one burst.
func (w *window) gap() time.Duration {
	return time.Duration(float64(w.base) * 0.8 * chunkSize / float64(w.size))
}

type flight struct {
	end  int64
	sent time.Time
}

type ack struct {
	upTo int64
	at   time.Time
	err  error
}

// send copies size bytes of src to the stream, and returns when the receiver
// has acknowledged them all.
func send(stream io.ReadWriter, src io.Reader, size int64, progress func(acked int64)) error {
	acks, stop := make(chan ack, maxWindow/chunkSize), make(chan struct{})
	defer close(stop)
	go readAcks(stream, size, acks, stop)

	w := newWindow(time.Now())
	chunk := make([]byte, chunkSize)
	var flying []flight
	var sent, acked int64
	var due time.Time
	for acked < size {
		if sent < size && sent-acked+chunkSize <= w.size && len(acks) == 0 {
			// Timers are too coarse for shorter pauses, which add up instead.
			if pause := time.Until(due); pause > time.Millisecond/2 {
				time.Sleep(pause)
			}
			n, err := io.ReadFull(src, chunk[:min(chunkSize, size-sent)])
			if err != nil {
				return &Failure{Reason: "read the file: " + err.Error()}
			}
			now := time.Now()
			if _, err := stream.Write(chunk[:n]); err != nil {
				return err
			}
			sent += int64(n)
			flying = append(flying, flight{sent, now})
			if earliest := now.Add(-targetQueue); due.Before(earliest) {
				due = earliest // how much lateness may be made up in a burst
			}
			due = due.Add(w.gap())
			continue
		}
		a := <-acks
		if a.err != nil {
			return a.err
		}
		if len(flying) == 0 || flying[0].end != a.upTo {
			return errors.New("the receiver acknowledged bytes that were not sent")
		}
		acked = a.upTo
		w.acknowledge(a.at, a.at.Sub(flying[0].sent), acked, sent)
		flying = flying[1:]
		progress(acked)
	}
	return nil
}

func readAcks(r io.Reader, size int64, acks chan<- ack, stop <-chan struct{}) {
	var raw [8]byte
	for a := (ack{}); a.upTo != size && a.err == nil; {
		_, a.err = io.ReadFull(r, raw[:])
		a.upTo, a.at = int64(binary.BigEndian.Uint64(raw[:])), time.Now()
		if a.err == nil && a.upTo == giveUp {
			_, a.err = readStatus(r)
			a.err = cmp.Or(a.err, io.ErrUnexpectedEOF)
		}
		select {
		case acks <- a:
		case <-stop:
			return
		}
	}
}

// receive copies size bytes from the stream to dst, acknowledging each chunk.
func receive(stream io.ReadWriter, dst io.Writer, size int64, progress func(received int64)) error {
	chunk := make([]byte, chunkSize)
	var raw [8]byte
	for received := int64(0); received < size; {
		n, err := io.ReadFull(stream, chunk[:min(chunkSize, size-received)])
		if err != nil {
			return err
		}
		received += int64(n)
		if _, err := dst.Write(chunk[:n]); err != nil {
			_, _ = stream.Write(binary.BigEndian.AppendUint64(nil, giveUp))
			return refuse(stream, err)
		}
		binary.BigEndian.PutUint64(raw[:], uint64(received))
		if _, err := stream.Write(raw[:]); err != nil {
			return err
		}
		progress(received)
	}
	return nil
}
