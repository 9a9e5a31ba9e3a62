package api

import (
	"context"
	"encoding/json"
	"sync"
)

// keptReplays covers the retries of a reconnecting caller. What must stay
// single across a restart stores its key itself.
const keptReplays = 1024

type replayKey struct {
	caller  Caller
	op, key string
}

type replay struct {
	done   chan struct{}
	result json.RawMessage // nil if the call failed, and may be tried again
}

// replays gives a repeated call the result of the first.
type replays struct {
	mu    sync.Mutex
	calls map[replayKey]*replay
	order []replayKey
}

func (r *replays) once(ctx context.Context, key replayKey, serve func() (json.RawMessage, error)) (json.RawMessage, error) {
	for {
		call, first := r.claim(key)
		if first {
			defer r.settle(key, call)
			result, err := serve()
			call.result = result
			return result, err
		}
		select {
		case <-call.done:
			if call.result != nil {
				return call.result, nil
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *replays) claim(key replayKey) (call *replay, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call := r.calls[key]; call != nil {
		return call, false
	}
	if r.calls == nil {
		r.calls = map[replayKey]*replay{}
	}
	r.calls[key] = &replay{done: make(chan struct{})}
	return r.calls[key], true
}

func (r *replays) settle(key replayKey, call *replay) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(call.done)
	if call.result == nil {
		delete(r.calls, key)
		return
	}
	if r.order = append(r.order, key); len(r.order) > keptReplays {
		delete(r.calls, r.order[0])
		r.order = r.order[1:]
	}
}
