package bulk

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hesper/transport/frame"
)

func newSpool(t testing.TB) *Spool {
	return &Spool{Dir: filepath.Join(t.TempDir(), "spool"), Limit: func() int64 { return 1 << 20 }}
}

func sample(size int) ([]byte, Blob) {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	blob, _ := Describe(bytes.NewReader(data), int64(size))
	return data, blob
}

// counted is a stream that breaks once limit bytes have been written.
type counted struct {
	net.Conn
	written, limit int
}

func (c *counted) Write(p []byte) (int, error) {
	if c.written += len(p); c.written > c.limit {
		return 0, errors.Join(io.ErrClosedPipe, c.Close())
	}
	return c.Conn.Write(p)
}

func move(t *testing.T, spool *Spool, data []byte, blob Blob, limit int) (written int, err error) {
	near, far := net.Pipe()
	received := make(chan error)
	go func() { received <- spool.Receive(t.Context(), far, "sender", blob, func(int64) {}) }()
	stream := &counted{Conn: near, limit: limit}
	err = Send(stream, bytes.NewReader(data), blob, func(int64) {})
	_ = near.Close()
	if theirs := <-received; (theirs == nil) != (err == nil) {
		t.Errorf("the sender has %v and the receiver %v", err, theirs)
	}
	return stream.written, err
}

func checkArrived(t *testing.T, spool *Spool, data []byte, blob Blob) {
	t.Helper()
	path, err := spool.Path("sender", blob)
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("%d of %d bytes arrived: %v", len(got), len(data), err)
	}
	if _, err := spool.Path("another", blob); err == nil {
		t.Error("one sender can name another's file")
	}
}

func TestEverySizeArrives(t *testing.T) {
	for _, size := range []int{0, 1, chunkSize, chunkSize + 1, 1 << 20} {
		spool := newSpool(t)
		data, blob := sample(size)
		for _, want := range []int{size, 0} { // a repeat sends nothing
			if written, err := move(t, spool, data, blob, size); err != nil || written != want {
				t.Fatalf("sent %d of %d bytes: %v", written, want, err)
			}
		}
		checkArrived(t, spool, data, blob)
	}
}

func TestResumesInAnotherProcess(t *testing.T) {
	spool := newSpool(t)
	data, blob := sample(40 * chunkSize)
	if _, err := move(t, spool, data, blob, 30*chunkSize); err == nil {
		t.Fatal("a cut transfer succeeded")
	}
	spool = &Spool{Dir: spool.Dir, Limit: spool.Limit}
	_, blob = sample(len(data))
	if written, err := move(t, spool, data, blob, len(data)); err != nil || written != 10*chunkSize {
		t.Fatalf("sent %d bytes again: %v", written, err)
	}
	checkArrived(t, spool, data, blob)
}

func TestRefusalsNameTheCauseAndLeaveNothing(t *testing.T) {
	data, good := sample(3 * chunkSize)
	for want, blob := range map[string]Blob{
		"checksum":      {strings.Repeat("0", 64), good.Size, good.Ticket},
		"maxTransferMB": {good.Sum, 2 << 20, good.Ticket},
		"malformed":     {good.Sum, good.Size, "../../" + good.Ticket[6:]},
	} {
		spool := newSpool(t)
		var failure *Failure
		if _, err := move(t, spool, data, blob, len(data)); !errors.As(err, &failure) || !strings.Contains(failure.Reason, want) {
			t.Errorf("want %s, have %v", want, err)
		}
		if left, _ := os.ReadDir(spool.Dir); len(left) > 0 {
			t.Errorf("%s left %v", want, left)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left on device") }

func TestSenderLearnsOfAFullDisk(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	data, _ := sample(chunkSize)
	go func() { _ = receive(far, fullDisk{}, chunkSize, func(int64) {}) }()
	if err := send(near, bytes.NewReader(data), chunkSize, func(int64) {}); !errors.As(err, new(*Failure)) || !strings.Contains(err.Error(), "no space") {
		t.Fatal(err)
	}
}

// TestWindowFillsTheLinkWithAShortQueue runs the window against a simulated
// bottleneck whose round trip changes half way.
func TestWindowFillsTheLinkWithAShortQueue(t *testing.T) {
	for _, link := range []struct {
		mbit          float64
		before, after time.Duration
	}{
		{50, 40 * time.Millisecond, 40 * time.Millisecond},
		{500, 2 * time.Millisecond, 2 * time.Millisecond},
		{100, 200 * time.Millisecond, 20 * time.Millisecond},
		{50, 5 * time.Millisecond, 80 * time.Millisecond},
	} {
		const half, judged = time.Minute, 20 * time.Second
		perChunk := time.Duration(chunkSize * 8 / link.mbit * float64(time.Microsecond))
		var start time.Time
		w := newWindow(start)
		var now, free, worst time.Duration
		var sent, acked, delivered int64
		var flying [][2]time.Duration
		for now < 2*half {
			roundTrip := map[bool]time.Duration{true: link.before, false: link.after}[now < half]
			for ; sent-acked+chunkSize <= w.size; sent += chunkSize {
				if now > 2*half-judged {
					worst = max(worst, free-now)
				}
				free = max(free, now) + perChunk
				flying = append(flying, [2]time.Duration{now, free + roundTrip})
			}
			now, acked = max(now, flying[0][1]), acked+chunkSize
			w.acknowledge(start.Add(now), now-flying[0][0], acked, sent)
			flying = flying[1:]
			if now > 2*half-judged {
				delivered++
			}
		}
		if share := float64(delivered) * float64(perChunk) / float64(judged); share < 0.9 || worst > 3*targetQueue {
			t.Errorf("%+v: %.0f%% of the link, and a queue of up to %v", link, 100*share, worst)
		}
	}
}

type script struct {
	io.Reader
	io.Writer
}

func FuzzSend(f *testing.F) {
	var honest bytes.Buffer
	_ = frame.Write(&honest, status{Have: 1})
	honest.WriteString("\x00\x00\x00\x00\x00\x00\x00\x63")
	_ = frame.Write(&honest, status{})
	f.Add(honest.Bytes())
	data, blob := sample(100)
	f.Fuzz(func(t *testing.T, answers []byte) {
		var sent bytes.Buffer
		err := Send(script{bytes.NewReader(answers), &sent}, bytes.NewReader(data), blob, func(int64) {})
		if !bytes.HasSuffix(data, sent.Bytes()) {
			t.Fatalf("sent bytes that are not the file's: %v", err)
		}
	})
}

func FuzzReceive(f *testing.F) {
	data, blob := sample(100)
	f.Add(blob.Sum, blob.Ticket, blob.Size, data)
	f.Fuzz(func(t *testing.T, sum, ticket string, size int64, data []byte) {
		spool, blob := newSpool(t), Blob{sum, size, ticket}
		if spool.Receive(t.Context(), script{bytes.NewReader(data), io.Discard}, "sender", blob, func(int64) {}) == nil {
			if actual, _ := Describe(bytes.NewReader(data), size); actual.Sum != sum {
				t.Fatal("accepted a wrong checksum")
			}
			checkArrived(t, spool, data[:size], blob)
		}
		if beside, _ := os.ReadDir(filepath.Dir(spool.Dir)); len(beside) > 1 {
			t.Fatalf("wrote outside the spool: %v", beside)
		}
	})
}
