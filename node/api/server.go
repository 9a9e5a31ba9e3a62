package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// maxOpenCalls bounds what one connection can make the daemon hold.
const maxOpenCalls = 1024

// Serve answers requests on conn as coming from caller, until the connection
// or ctx ends. It then cancels the calls still open, and closes conn.
func Serve(ctx context.Context, conn io.ReadWriteCloser, to Invoker, caller Caller) error {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	maxAnswer := maxLocalAnswer
	if caller.Remote() {
		maxAnswer = MaxMessage
	}
	s := &server{life: ctx, wire: newWire(conn, MaxMessage, maxAnswer), to: to, caller: caller, open: map[string]context.CancelFunc{}}
	defer s.calls.Wait()
	defer cancel()
	for {
		m, err := s.wire.read()
		if err == nil {
			err = s.accept(ctx, m)
		}
		var refusal *Error
		switch {
		case errors.As(err, &refusal):
			return errors.Join(err, s.wire.write(failure(json.RawMessage("null"), err)))
		case errors.Is(err, io.EOF), ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		}
	}
}

type server struct {
	life   context.Context
	wire   *wire
	to     Invoker
	caller Caller
	calls  sync.WaitGroup

	mu   sync.Mutex // guards open
	open map[string]context.CancelFunc
}

func (s *server) accept(ctx context.Context, m message) error {
	if m.Method == cancelMethod {
		var n notice
		if err := json.Unmarshal(m.Params, &n); err != nil {
			return Errorf(Usage, "%s: %w", cancelMethod, err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if cancel := s.open[string(n.ID)]; cancel != nil {
			cancel()
		}
		return nil
	}
	if m.Method == "" || len(m.ID) == 0 || len(m.ID) > 128 || len(m.Key) > 256 {
		return Errorf(Usage, "a request needs a method, and a short id and key")
	}
	ctx, err := s.begin(ctx, string(m.ID))
	if err != nil {
		return s.wire.write(failure(m.ID, err))
	}
	s.calls.Go(func() { s.answer(ctx, m) })
	return nil
}

func (s *server) begin(ctx context.Context, id string) (context.Context, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[id] != nil {
		return nil, Errorf(Usage, "request id %s is in use", id)
	}
	if len(s.open) >= maxOpenCalls {
		return nil, Errorf(Busy, "a connection may have %d calls open", maxOpenCalls)
	}
	ctx, s.open[id] = context.WithCancel(ctx)
	return ctx, nil
}

func (s *server) end(id string) context.CancelFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.open, id)
	return s.open[id]
}

func (s *server) answer(ctx context.Context, m message) {
	caller := s.caller
	if caller.Remote() {
		caller.Agent = m.Agent
	}
	result, err := s.to.Invoke(WithCaller(ctx, caller), Request{Op: m.Method, Params: m.Params, Key: m.Key},
		func(item json.RawMessage) error {
			if err := ctx.Err(); err != nil { // work may outlive its call
				return err
			}
			return s.wire.notify(itemMethod, notice{ID: m.ID, Item: item})
		})
	cancel := s.end(string(m.ID)) // the id is free once the caller has its answer
	defer cancel()
	if err == nil {
		err = s.wire.write(message{ID: m.ID, Result: result})
	}
	// A call that a shutdown ended gets no answer, so that its caller tries the next daemon.
	if err != nil && s.life.Err() == nil {
		_ = s.wire.write(failure(m.ID, err)) // a broken connection ends Serve's read
	}
}
