package pool

import (
	"context"
	"io"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/transport"
	"hesper/transport/frame"
)

// A served stream starts with one of these bytes. An api.Error follows refused.
const (
	accepted byte = iota
	refused
)

// refusalLinger is how long a refused caller has to read why.
const refusalLinger = 10 * time.Second

// Stream is a two-way byte stream to a member. One goroutine may read while
// another writes.
type Stream struct {
	*transport.Stream
	// unanswered is set until the other side's verdict has been read.
	unanswered bool
	refusal    error
}

// Peer is the machine at the other end.
func (s *Stream) Peer() api.MachineID { return api.MachineID(s.Stream.Peer()) }

// Read returns an [api.Error] if the other machine refused the stream.
func (s *Stream) Read(p []byte) (int, error) {
	if s.unanswered {
		var verdict [1]byte
		if _, err := io.ReadFull(s.Stream, verdict[:]); err != nil {
			return 0, err
		}
		s.unanswered = false
		if verdict[0] != accepted {
			refusal := api.Errorf(api.Failed, "the other machine refused")
			_ = frame.Read(s.Stream, refusal)
			s.refusal = refusal
		}
	}
	if s.refusal != nil {
		return 0, s.refusal
	}
	return s.Stream.Read(p)
}

// untilBetter returns a context that also ends when a better path appears.
func (s *Stream) untilBetter(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-s.Better():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

type service struct {
	right api.Right
	serve func(context.Context, *Stream)
}

type services struct{ byProtocol sync.Map }

// Handle serves a protocol, whose name starts with /hesper/, to members that
// have the right. The context carries the [api.Caller]. It ends, and the stream
// is reset, when the right is lost. The stream is closed when serve returns.
func (p *Pool) Handle(protocol string, right api.Right, serve func(context.Context, *Stream)) {
	p.services.byProtocol.Store(protocol, service{right, serve})
}

// Open starts a stream to a member. It waits for no answer, so a refusal comes
// from the first Read. The context bounds only the opening.
func (p *Pool) Open(ctx context.Context, id api.MachineID, protocol string) (*Stream, error) {
	if !p.Online(id) {
		p.awaitFirstDial(ctx, id)
	}
	host := p.network.host.Load()
	if host == nil {
		return nil, p.unreachable(id)
	}
	s, err := host.Open(ctx, transport.ID(id), protocol)
	if err != nil {
		return nil, p.unreachable(id)
	}
	return &Stream{Stream: s, unanswered: true}, nil
}

func (p *Pool) serveStream(protocol string, raw *transport.Stream) {
	s := &Stream{Stream: raw}
	defer s.Close()
	found, _ := p.services.byProtocol.Load(protocol)
	svc, known := found.(service)
	err := p.check(s.Peer(), svc.right)
	if !known {
		err = api.Errorf(api.Usage, "%s runs Hesper %s, which does not speak %.80q", p.Name(p.self), api.Version, protocol).
			WithHint("update the older of the two machines")
	}
	if err != nil || svc.right != api.RightMember {
		p.record(api.AuditEntry{MachineID: s.Peer(), Action: api.Line(protocol, 80)}, err, true)
	}
	if err != nil {
		_ = s.SetDeadline(time.Now().Add(refusalLinger))
		if _, failed := s.Write([]byte{refused}); failed == nil && frame.Write(s, api.AsError(err)) == nil {
			_, _ = io.CopyN(io.Discard, s, api.MaxMessage+1) // so that the caller's writes do not fail first
		}
		return
	}
	ctx, cancel := p.whileAllowed(api.WithCaller(p.network.context(), api.Caller{Machine: s.Peer()}), s.Peer(), svc.right)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	if _, err := s.Write([]byte{accepted}); err == nil {
		svc.serve(ctx, s)
	}
}
