// Package outbox is the durable queue of messages for each agent of this
// machine. Everything that Hesper says to an agent goes through it.
//
// A message is delivered once and in order, or fails with a reason. It is
// marked with the process it is for before anything is typed. If the daemon
// dies then, that process's journal tells the next daemon how far it came; if
// the process has gone too, the message fails and is not repeated unasked.
package outbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/event"
)

const (
	// An agent's queue holds this many messages and bytes.
	maxWaiting, maxWaitingBytes = 1000, 64 << 20
	// keptEnded is how many ended messages an agent keeps, and so how many keys.
	keptEnded = 1000
	maxBatch  = 5
	preview   = 200
)

// ErrMoving refuses a message for an agent that is between two machines.
var ErrMoving = api.Errorf(api.Busy, "the agent is moving to another machine").WithHint("send it again in a moment")

// Agents is what a Box needs of the host.
type Agents interface {
	Get(api.AgentID) (agent.Record, bool)
	Await(context.Context, api.AgentID, func(agent.Record) bool) (agent.Record, error)
	Run(api.AgentID) *driver.Run
	Wake(context.Context, api.AgentID) error
	SetSends(api.AgentID, int)
}

// Message is what to deliver, and how; see [driver.Message].
type Message struct {
	// Key makes a repeat harmless: it gets the first message's Send. It may be empty.
	Key       string `json:"key,omitempty"`
	Text      string `json:"text"`
	NoSubmit  bool   `json:"noSubmit,omitempty"`
	Command   bool   `json:"command,omitempty"`
	AfterTurn bool   `json:"afterTurn,omitempty"`
	// Batch lets up to five waiting neighbours with the same batch go as one
	// prompt. It implies AfterTurn.
	Batch string      `json:"batch,omitempty"`
	From  api.AgentID `json:"from,omitempty"`
	// File is set if Text is the path of this file among the agent's attachments.
	File string `json:"file,omitempty"`
}

// entry is a message in a queue. Its JSON form is stored, and travels in a move.
type entry struct {
	Message
	ID      string        `json:"id"`
	State   api.SendState `json:"state"`
	Reason  string        `json:"reason,omitempty"`
	Created time.Time     `json:"created"`
	// Run is the process that may hold the message, as part of the prompt of Head.
	Run  string `json:"run,omitempty"`
	Head string `json:"head,omitempty"`
	// Unseen marks a failure that nobody has been told of.
	Unseen bool `json:"unseen,omitempty"`

	watchers int
}

func (e *entry) send(id api.AgentID) api.Send {
	return api.Send{ID: e.ID, Agent: id, State: e.State, Reason: e.Reason, Text: api.Clip(e.Text, preview), From: e.From, Created: e.Created}
}

type queue struct {
	waiting, ended []*entry
	serving        bool
	// retry ends the attempt in progress, so that the next takes stock anew.
	retry context.CancelFunc
	// counting orders the calls of SetSends, which are made without the Box's lock.
	counting sync.Mutex
}

func (q *queue) find(match func(*entry) bool) *entry {
	for _, list := range [][]*entry{q.waiting, q.ended} {
		if i := slices.IndexFunc(list, match); i >= 0 {
			return list[i]
		}
	}
	return nil
}

// Box holds the queues.
type Box struct {
	// Ended is published when a message is delivered, fails or is cancelled.
	Ended event.Topic[api.Send]
	// Changed is raised by every change to a queue.
	Changed event.Signal

	agents  Agents
	store   store
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	// mu guards queues and all below them, and orders the store's writes.
	mu     sync.Mutex
	queues map[api.AgentID]*queue
	// left holds the messages that moved with their agent while a sender watched.
	left    map[string]bool
	running bool
}

// Open loads the queues. Nothing is delivered before Run.
func Open(path string, agents Agents) (*Box, error) {
	store, err := openStore(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	b := &Box{agents: agents, store: store, queues: map[api.AgentID]*queue{}, left: map[string]bool{}}
	b.life, b.end = context.WithCancel(context.Background())
	if err := store.load(func(id api.AgentID, e *entry) { b.queue(id).add(e) }); err != nil {
		_ = b.Close()
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	for id, q := range b.queues {
		agents.SetSends(id, len(q.waiting))
	}
	return b, nil
}

func (q *queue) add(e *entry) {
	if e.State == api.SendQueued {
		q.waiting = append(q.waiting, e)
	} else {
		q.ended = append(q.ended, e)
	}
}

func (b *Box) queue(id api.AgentID) *queue {
	if b.queues[id] == nil {
		b.queues[id] = &queue{}
	}
	return b.queues[id]
}

// Run delivers until ctx ends.
func (b *Box) Run(ctx context.Context) error {
	b.mu.Lock()
	b.running = true
	for id, q := range b.queues {
		b.serve(id, q)
	}
	b.mu.Unlock()
	<-ctx.Done()
	b.mu.Lock()
	b.running = false
	b.mu.Unlock()
	b.end()
	b.workers.Wait()
	return nil
}

// Close closes the store. Run must have returned.
func (b *Box) Close() error {
	b.end()
	return b.store.db.Close()
}

// Send queues a message, and returns once it would survive a loss of power.
func (b *Box) Send(id api.AgentID, msg Message) (api.Send, error) {
	send, err := b.enqueue(id, msg, 0)
	if err == nil {
		err = b.store.sync()
	}
	return send, err
}

func (b *Box) enqueue(id api.AgentID, msg Message, watchers int) (api.Send, error) {
	if err := api.CheckText(msg.Text); err != nil {
		return api.Send{}, err
	}
	if strings.TrimSpace(msg.Text) == "" {
		return api.Send{}, api.Errorf(api.Usage, "the message is empty")
	}
	if len(msg.Key) > 512 || len(msg.Batch) > 512 {
		return api.Send{}, api.Errorf(api.TooLarge, "a message's key and batch are limited to 512 bytes")
	}
	defer b.count(id)
	b.mu.Lock()
	defer b.mu.Unlock()
	r, here := b.agents.Get(id)
	if !here {
		return api.Send{}, api.Errorf(api.NotFound, "%s is not on this machine", id)
	}
	q := b.queue(id)
	if first := q.find(func(e *entry) bool { return e.Key == msg.Key && msg.Key != "" }); first != nil {
		first.watchers += watchers
		return first.send(id), nil
	}
	if err := q.admit(r, msg); err != nil {
		return api.Send{}, err
	}
	e := &entry{Message: msg, ID: "m" + strings.ToLower(rand.Text()[:9]), State: api.SendQueued, Created: time.Now(), watchers: watchers}
	if err := b.store.put(id, e); err != nil {
		return api.Send{}, fmt.Errorf("store the message: %w", err)
	}
	if q.add(e); len(q.waiting) > 1 {
		e.Reason = waitEarlier
		if head := q.waiting[0]; head.Batch != "" && head.Run == "" && len(q.waiting) <= maxBatch && q.retry != nil {
			q.retry()
		}
	}
	b.serve(id, q)
	return e.send(id), nil
}

func (q *queue) admit(r agent.Record, msg Message) error {
	size := len(msg.Text)
	for _, e := range q.waiting {
		size += len(e.Text)
	}
	switch {
	case r.Suspended:
		return ErrMoving
	case r.Closed || r.State == api.Exited:
		return api.Errorf(api.Failed, "%s is not running, so nothing was sent", r.ID).WithHint("`hesperctl resume %s` starts it again", r.ID)
	case len(q.waiting) >= maxWaiting || size > maxWaitingBytes:
		return api.Errorf(api.Busy, "the queue of %s is at its limit of %d messages or %d MiB", r.ID, maxWaiting, maxWaitingBytes>>20).
			WithHint("`hesperctl sends %s` shows why they wait", r.ID)
	}
	return nil
}

// count tells the host, and all who watch, how many messages wait. The host's
// subscribers may call the Box, so its lock is not held.
func (b *Box) count(id api.AgentID) {
	defer b.Changed.Raise()
	b.mu.Lock()
	q := b.queues[id]
	b.mu.Unlock()
	if q == nil {
		return
	}
	q.counting.Lock()
	defer q.counting.Unlock()
	b.mu.Lock()
	n := len(q.waiting)
	b.mu.Unlock()
	b.agents.SetSends(id, n)
}

// finish ends messages. The lock is held; call announce once it is not.
func (b *Box) finish(id api.AgentID, q *queue, entries []*entry, state api.SendState, reason string) (ended []api.Send) {
	for _, e := range entries {
		e.State, e.Reason, e.Run, e.Head = state, reason, "", ""
		// Only what may be sent again needs its whole text.
		if e.Unseen = state == api.SendFailed && e.watchers == 0; !e.Unseen {
			e.Text = strings.Clone(api.Clip(e.Text, preview))
		}
		q.ended, ended = append(q.ended, e), append(ended, e.send(id))
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(e *entry) bool { return e.State != api.SendQueued })
	old := slices.Clone(q.ended[:max(0, len(q.ended)-keptEnded)])
	q.ended = slices.Delete(q.ended, 0, len(old))
	if err := b.store.change(id, entries, old); err != nil {
		slog.Error("the end of a message was not stored", "agent", id, "err", err)
	}
	return ended
}

func (b *Box) announce(id api.AgentID, ended []api.Send) {
	b.count(id)
	for _, send := range ended {
		b.Ended.Publish(send)
	}
}

// List returns the last few ended messages of an agent, then those that wait.
func (b *Box) List(id api.AgentID) []api.Send {
	b.mu.Lock()
	defer b.mu.Unlock()
	sends := []api.Send{}
	if q := b.queues[id]; q != nil {
		for _, e := range slices.Concat(q.ended[max(0, len(q.ended)-10):], q.waiting) {
			sends = append(sends, e.send(id))
		}
	}
	return sends
}

// Cancel takes a waiting message, or "all", out of the queue. One that the
// agent's CLI already holds stays. An agent, as by, cancels only its own.
func (b *Box) Cancel(id api.AgentID, send string, by api.AgentID) (ended []api.Send, err error) {
	defer func() { b.announce(id, ended) }()
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queue(id)
	if send != "all" {
		switch e := q.find(func(e *entry) bool { return e.ID == send }); {
		case e == nil:
			return nil, api.Errorf(api.NotFound, "%s has no message %q", id, api.Line(send, 40)).WithHint("`hesperctl sends %s` lists them", id)
		case by != "" && e.From != by:
			return nil, api.Errorf(api.Forbidden, "an agent may cancel only its own messages")
		case e.State != api.SendQueued:
			return nil, api.Errorf(api.Exists, "message %s is already %s", send, e.State)
		case e.Run != "":
			return nil, api.Errorf(api.Busy, "message %s has already been typed", send)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(q.waiting), func(e *entry) bool {
		return e.Run != "" || send != "all" && e.ID != send || by != "" && e.From != by
	})
	ended = append([]api.Send{}, b.finish(id, q, chosen, api.SendCancelled, "")...)
	if q.retry != nil && (len(q.waiting) == 0 || q.waiting[0].Run == "") {
		q.retry()
	}
	return ended, nil
}
