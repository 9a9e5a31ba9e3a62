package outbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/nodetest"
)

const id = api.AgentID("a1")

// idleHost has one agent, whose process never comes.
type idleHost struct {
	mu     sync.Mutex
	record agent.Record
	open   map[api.AgentID]func(context.Context, api.Answer) error
}

func (h *idleHost) Get(api.AgentID) (agent.Record, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.record, true
}

func (h *idleHost) Await(ctx context.Context, _ api.AgentID, _ func(agent.Record) bool) (agent.Record, error) {
	<-ctx.Done()
	return agent.Record{}, ctx.Err()
}

func (h *idleHost) SetSends(_ api.AgentID, n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.record.Sends = n
}

func (h *idleHost) Raise(n api.Notice, answer func(context.Context, api.Answer) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open[n.ID] = answer
}

func (h *idleHost) Withdraw(api.AgentID)                    {}
func (h *idleHost) Run(api.AgentID) *driver.Run             { return nil }
func (h *idleHost) Wake(context.Context, api.AgentID) error { return nil }

func open(t *testing.T, dir string) (*Box, *idleHost) {
	t.Helper()
	host := &idleHost{open: map[api.AgentID]func(context.Context, api.Answer) error{}}
	b, err := Open(filepath.Join(dir, "outbox.db"), host)
	check(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b, host
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func send(t *testing.T, b *Box, msg Message) api.Send {
	t.Helper()
	sent, err := b.Send(id, msg)
	check(t, err)
	return sent
}

func waiting(b *Box) (texts []string) {
	for _, s := range b.List(id) {
		if s.State == api.SendQueued {
			texts = append(texts, s.Text)
		}
	}
	return texts
}

func TestOrderAndKeysSurviveARestartAndAMove(t *testing.T) {
	dir := t.TempDir()
	b, _ := open(t, dir)
	gone := send(t, b, Message{Key: "k0", Text: "gone"})
	send(t, b, Message{Key: "k1", Text: "one"})
	send(t, b, Message{Text: "two"})
	if _, err := b.Cancel(id, gone.ID, "a2"); api.CodeOf(err) != api.Forbidden {
		t.Fatalf("another's cancelling: %v", err)
	}
	_, err := b.Cancel(id, gone.ID, "")
	check(t, errors.Join(err, b.Close()))

	b, host := open(t, dir)
	host.record.Suspended = true
	if _, err := b.Send(id, Message{Text: "late"}); !errors.Is(err, ErrMoving) {
		t.Fatalf("a send during a move: %v", err)
	}
	data, err := b.Export(id)
	check(t, err)
	target, adopter := open(t, t.TempDir())
	check(t, errors.Join(target.Import(id, data, ""), target.Import(id, data, ""), b.Forget(id, true)))
	send(t, target, Message{Key: "k0", Text: "gone"})
	send(t, target, Message{Key: "k1", Text: "one"})
	if got := waiting(target); !slices.Equal(got, []string{"one", "two"}) || adopter.record.Sends != 2 || len(b.List(id)) != 0 {
		t.Fatalf("the target has %q, counted as %d", got, adopter.record.Sends)
	}
	for _, bad := range []string{`{"version": 2}`, `{"entries": [null]}`, `[`} {
		if target.Import(id, []byte(bad), "") == nil || len(waiting(target)) != 2 {
			t.Errorf("%s was imported", bad)
		}
	}
}

func TestBatches(t *testing.T) {
	q := &queue{}
	for i, batch := range []string{"t", "t", "t", "t", "t", "t", "", "", "t", "u"} {
		q.add(&entry{State: api.SendQueued, Message: Message{Text: fmt.Sprint(i), Batch: batch}})
	}
	var prompts []string
	for len(q.waiting) > 0 {
		batch := q.next()
		prompts, q.waiting = append(prompts, strings.ReplaceAll(join(batch).Text, separator, "+")), q.waiting[len(batch):]
	}
	if want := []string{"0+1+2+3+4", "5", "6", "7", "8", "9"}; !slices.Equal(prompts, want) {
		t.Fatalf("got %q", prompts)
	}
}

func TestQueuesAreBounded(t *testing.T) {
	b, _ := open(t, t.TempDir())
	for range 2 {
		for range maxWaiting {
			_, err := b.enqueue(id, Message{Text: "x"}, 0)
			check(t, err)
		}
		if _, err := b.Send(id, Message{Text: "x"}); api.CodeOf(err) != api.Busy {
			t.Fatalf("one more: %v", err)
		}
		_, err := b.Cancel(id, "all", "")
		check(t, err)
	}
	stored := 0
	check(t, b.store.load(func(api.AgentID, *entry) { stored++ }))
	if stored != keptEnded {
		t.Fatalf("%d messages are stored", stored)
	}
}

func TestWhatALostProcessMayHaveIsNotRepeatedUnasked(t *testing.T) {
	dir, text := t.TempDir(), strings.Repeat("long ", 100)
	b, _ := open(t, dir)
	send(t, b, Message{Text: text})
	p := &prompt{box: b, agent: id, entries: b.queues[id].next()}
	check(t, errors.Join(p.commit(t.Context(), "lost"), b.Close()))

	b, host := open(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	var services sync.WaitGroup
	defer services.Wait()
	defer cancel()
	services.Go(func() { _ = b.Run(ctx) })
	services.Go(func() { _ = b.Report(ctx, host) })
	var answer func(context.Context, api.Answer) error
	nodetest.Await(t, "a notice", func() bool {
		host.mu.Lock()
		defer host.mu.Unlock()
		for _, answer = range host.open {
			return true
		}
		return false
	})
	if sends := b.List(id); len(sends) != 1 || sends[0].State != api.SendFailed {
		t.Fatalf("the queue is %+v", sends)
	}
	check(t, answer(ctx, api.Answer{Decision: api.Choose, Choice: 1}))
	b.mu.Lock()
	defer b.mu.Unlock()
	if q := b.queues[id]; len(q.waiting) != 1 || q.waiting[0].Text != text || q.ended[0].Unseen {
		t.Fatal("the whole text was not queued again")
	}
}
