package pool

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/transport/bulk"
	"hesper/transport/frame"
)

const (
	bulkProtocol = "/hesper/bulk/1"
	// resumePatience is how long a transfer waits for a lost link to return.
	resumePatience = 15 * time.Second
	// maxStalls is how many attempts in a row may move nothing.
	maxStalls     = 5
	offerLifetime = time.Hour
	progressEvery = 100 * time.Millisecond
)

type blobs struct {
	spool  *bulk.Spool
	offers sync.Map // offerKey → *os.File
}

type offerKey struct {
	to   api.MachineID
	blob bulk.Blob
}

// bulkRequest opens a transfer: to the machine that serves it, or from it.
type bulkRequest struct {
	Blob  bulk.Blob `json:"blob"`
	Fetch bool      `json:"fetch,omitempty"`
}

// Send copies a file to a machine that this one controls, without delaying
// terminals. It rides out a short loss of the link, and after a longer one the
// next Send of the same bytes resumes. Name the result in a call, whose handler
// passes it to [Pool.Take]. progress may be nil.
func (p *Pool) Send(ctx context.Context, to api.MachineID, path string, progress func(done, total int64)) (api.Blob, error) {
	file, blob, err := p.describe(path)
	if err != nil {
		return api.Blob{}, err
	}
	defer file.Close()
	return api.Blob(blob), p.transfer(ctx, to, bulkRequest{Blob: blob}, progress, func(s io.ReadWriter, moved func(int64)) error {
		return bulk.Send(s, file, blob, moved)
	})
}

// Take returns the file that a machine sent, "" meaning this one. It is the
// caller's to rename or remove; one that is left goes after a day.
func (p *Pool) Take(from api.MachineID, blob api.Blob) (string, error) {
	path, err := p.blobs.spool.Path(string(p.orSelf(from)), bulk.Blob(blob))
	if err != nil {
		return "", api.Errorf(api.NotFound, "%w", err)
	}
	return path, nil
}

// Offer lets a machine, "" meaning this one, [Pool.Fetch] the file as it is
// now, once, within an hour. The file may be removed or appended to meanwhile.
func (p *Pool) Offer(to api.MachineID, path string) (api.Blob, error) {
	file, blob, err := p.describe(path)
	if err != nil {
		return api.Blob{}, err
	}
	key := offerKey{p.orSelf(to), blob}
	p.blobs.offers.Store(key, file)
	time.AfterFunc(offerLifetime, func() { p.blobs.withdraw(key) })
	return api.Blob(blob), nil
}

// Fetch gets what a machine that this one controls has offered. It is to Offer
// what Send and Take are together.
func (p *Pool) Fetch(ctx context.Context, from api.MachineID, blob api.Blob, progress func(done, total int64)) (string, error) {
	request := bulkRequest{Blob: bulk.Blob(blob), Fetch: true}
	err := p.transfer(ctx, from, request, progress, func(s io.ReadWriter, moved func(int64)) error {
		// The holder speaks first, so that its refusal is read as one.
		var held bool
		if err := frame.Read(s, &held); err != nil {
			return err
		} else if !held {
			return api.Errorf(api.NotFound, "%s no longer offers the file", p.Name(from))
		}
		return p.blobs.spool.Receive(ctx, s, string(from), request.Blob, moved)
	})
	if err != nil {
		return "", err
	}
	return p.Take(from, blob)
}

func (p *Pool) orSelf(id api.MachineID) api.MachineID {
	if id == "" {
		return p.self
	}
	return id
}

func (b *blobs) withdraw(key offerKey) {
	if file, ok := b.offers.LoadAndDelete(key); ok {
		_ = file.(*os.File).Close()
	}
}

func (p *Pool) describe(path string) (file *os.File, blob bulk.Blob, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, blob, err
	}
	if !info.Mode().IsRegular() {
		return nil, blob, api.Errorf(api.Usage, "%s is not a regular file", path)
	}
	if err := p.blobs.spool.CheckSize(info.Size()); err != nil {
		return nil, blob, api.Errorf(api.TooLarge, "%w", err)
	}
	if file, err = os.Open(path); err != nil {
		return nil, blob, err
	}
	if blob, err = bulk.Describe(file, info.Size()); err != nil {
		return nil, blob, errors.Join(err, file.Close())
	}
	return file, blob, nil
}

func (p *Pool) serveBulk(ctx context.Context, s *Stream) { p.answerBulk(ctx, s, s.Peer()) }

func (p *Pool) answerBulk(ctx context.Context, s io.ReadWriter, peer api.MachineID) {
	var request bulkRequest
	if frame.Read(s, &request) != nil {
		return
	}
	if !request.Fetch {
		_ = p.blobs.spool.Receive(ctx, s, string(peer), request.Blob, func(int64) {})
		return
	}
	key := offerKey{peer, request.Blob}
	file, held := p.blobs.offers.Load(key)
	if frame.Write(s, held) == nil && held && bulk.Send(s, file.(*os.File), request.Blob, func(int64) {}) == nil {
		p.blobs.withdraw(key)
	}
}

// transfer runs move on one stream after another until it succeeds or fails
// for a reason other than the link.
func (p *Pool) transfer(ctx context.Context, peer api.MachineID, request bulkRequest, progress func(done, total int64), move func(io.ReadWriter, func(int64)) error) error {
	var done int64
	var shown time.Time
	moved := func(n int64) {
		if done = n; progress != nil && (n == request.Blob.Size || time.Since(shown) > progressEvery) {
			shown = time.Now()
			progress(n, request.Blob.Size)
		}
	}
	for stalls := 0; ; stalls++ {
		before := done
		err := p.withBulkStream(ctx, peer, func(s io.ReadWriter) error {
			if err := frame.Write(s, request); err != nil {
				return err
			}
			return move(s, moved)
		})
		var failure *bulk.Failure
		var refusal *api.Error
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.As(err, &failure):
			code := map[bool]api.Code{true: api.TooLarge, false: api.Failed}[failure.TooLarge]
			return api.Errorf(code, "transfer with %s: %s", p.Name(peer), api.Line(failure.Reason, 400))
		case errors.As(err, &refusal) && (refusal.Code != api.Unavailable || stalls == 0 && done == 0):
			return err
		case done > before:
			stalls = 0
		}
		if stalls >= maxStalls || !p.awaitReturn(ctx, peer, stalls) {
			return api.Errorf(api.Unavailable, "%w during a transfer", linkLost(p.Name(peer))).WithHint("trying again resumes it")
		}
	}
}

func (p *Pool) awaitReturn(ctx context.Context, peer api.MachineID, stalls int) bool {
	ctx, cancel := context.WithTimeout(ctx, resumePatience)
	defer cancel()
	// A stream can fail a moment before its link is known to be down.
	event.Pause(ctx, time.Duration(stalls)*progressEvery)
	return p.WaitOnline(ctx, peer) == nil
}

// withBulkStream breaks the stream when ctx ends or a better path appears.
func (p *Pool) withBulkStream(ctx context.Context, peer api.MachineID, use func(io.ReadWriter) error) error {
	if peer == p.self {
		near, far := net.Pipe()
		defer near.Close()
		defer context.AfterFunc(ctx, func() { _ = near.Close() })()
		go func() {
			defer far.Close()
			p.answerBulk(ctx, far, peer)
		}()
		return use(near)
	}
	s, err := p.Open(ctx, peer, bulkProtocol)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, cancel := s.untilBetter(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	return use(s)
}
