// Package event lets a part of the node tell others what happened without
// importing them. The zero value of each type is ready to use.
package event

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Topic calls its subscribers in the order they subscribed, on the
// publisher's goroutine. A subscriber must not block.
type Topic[T any] struct {
	mu          sync.Mutex
	subscribers []*func(T) // replaced, never changed in place
}

// Subscribe calls f for each later event until cancel is called.
func (t *Topic[T]) Subscribe(f func(T)) (cancel func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(slices.Clip(t.subscribers), &f)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.subscribers = slices.DeleteFunc(slices.Clone(t.subscribers), func(g *func(T)) bool { return g == &f })
	}
}

// Publish hands e to every subscriber.
func (t *Topic[T]) Publish(e T) {
	t.mu.Lock()
	subscribers := t.subscribers
	t.mu.Unlock()
	for _, f := range subscribers {
		(*f)(e)
	}
}

// A Signal wakes whoever waits for something to change.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes. Take it before reading
// the state it stands for.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise wakes all waiters.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until calls check now and after each Raise, until it is done or fails.
func (s *Signal) Until(ctx context.Context, check func() (done bool, err error)) error {
	for {
		next := s.Next()
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A Queue carries values from a producer that must not block to one consumer.
type Queue[T any] struct {
	mu     sync.Mutex
	items  []T
	signal Signal
}

// Push appends v and returns how many values now wait.
func (q *Queue[T]) Push(v T) int {
	q.mu.Lock()
	q.items = append(q.items, v)
	n := len(q.items)
	q.mu.Unlock()
	q.signal.Raise()
	return n
}

// Take waits until there are values, and returns them all in order.
func (q *Queue[T]) Take(ctx context.Context) (items []T, err error) {
	err = q.signal.Until(ctx, func() (bool, error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		items, q.items = q.items, nil
		return len(items) > 0, nil
	})
	return items, err
}

// Pause waits for d, and reports false if ctx ends first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
