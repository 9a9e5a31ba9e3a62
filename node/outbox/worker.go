package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
)

// Reasons for waiting, beside the driver's.
const (
	waitEarlier = "earlier messages go first"
	waitStopped = "the agent is not running; it gets this when it is resumed"
	waitMoving  = "the agent is moving"
)

const uncertain = "the agent's process ended while the message was being typed, so it may not have arrived"

// serve starts an agent's worker if it needs one. The lock is held.
func (b *Box) serve(id api.AgentID, q *queue) {
	if b.running && !q.serving && len(q.waiting) > 0 {
		q.serving = true
		b.workers.Go(func() {
			for b.attempt(id, q) {
			}
		})
	}
}

// attempt makes one try at the head of the queue, and reports whether there is more to do.
func (b *Box) attempt(id api.AgentID, q *queue) (more bool) {
	ctx, cancel := context.WithCancel(b.life)
	defer cancel()
	b.mu.Lock()
	batch := q.next()
	if len(batch) == 0 || ctx.Err() != nil {
		q.serving, q.retry = false, nil
		b.mu.Unlock()
		return false
	}
	q.retry = cancel
	p := &prompt{box: b, agent: id, entries: batch, msg: join(batch), heldBy: batch[0].Run}
	b.mu.Unlock()

	err := p.deliver(ctx)
	if err != nil && ctx.Err() != nil {
		return true
	}
	if errors.Is(err, driver.ErrEnded) {
		p.waiting(driver.WaitStarting)
		return true
	}
	state, reason := api.SendDelivered, ""
	if err != nil {
		state, reason = api.SendFailed, err.Error()
	}
	b.mu.Lock()
	batch = slices.DeleteFunc(batch, func(e *entry) bool { return !slices.Contains(q.waiting, e) })
	ended := b.finish(id, q, batch, state, reason)
	b.mu.Unlock()
	b.announce(id, ended)
	return true
}

// next returns the messages that make up the next prompt.
func (q *queue) next() (batch []*entry) {
	size := 0
	for _, e := range q.waiting {
		size += len(e.Text) + len(separator)
		if len(batch) > 0 {
			head := batch[0]
			if head.Batch == "" || e.Batch != head.Batch || e.Head != head.Head || len(batch) == maxBatch || size > api.MaxText {
				break
			}
		}
		batch = append(batch, e)
	}
	return batch
}

const separator = "\n\n"

func join(batch []*entry) driver.Message {
	texts := make([]string, len(batch))
	for i, e := range batch {
		texts[i] = e.Text
	}
	head := batch[0]
	return driver.Message{Key: head.ID, Text: strings.Join(texts, separator), NoSubmit: head.NoSubmit,
		Command: head.Command, AfterTurn: head.AfterTurn || head.Batch != ""}
}

// prompt is one try at giving an agent one or more messages.
type prompt struct {
	box     *Box
	agent   api.AgentID
	entries []*entry
	msg     driver.Message
	heldBy  string // the run that an earlier try committed to
}

func (p *prompt) deliver(ctx context.Context) error {
	run := p.box.agents.Run(p.agent)
	if p.heldBy != "" && (run == nil || run.ID() != p.heldBy) {
		return errors.New(uncertain)
	}
	if p.heldBy == "" {
		var err error
		if run, err = p.awaitRun(ctx); err != nil {
			return err
		}
	}
	p.msg.Waiting = p.waiting
	p.msg.Commit = func() error { return p.commit(ctx, run.ID()) }
	return run.Deliver(ctx, p.msg)
}

// awaitRun returns the agent's process, waking it if it sleeps.
func (p *prompt) awaitRun(ctx context.Context) (run *driver.Run, err error) {
	for {
		r, err := p.box.agents.Await(ctx, p.agent, func(r agent.Record) bool {
			switch run = p.box.agents.Run(p.agent); {
			case r.Suspended:
				p.waiting(waitMoving)
			case r.Want == agent.Sleeping && !r.Closed:
				return r.State == api.Asleep
			case run != nil && run.Status().Exit == nil && r.Want == agent.Running:
				return true
			case r.State == api.Exited:
				p.waiting(waitStopped)
			}
			return false
		})
		if err != nil || r.Want != agent.Sleeping {
			return run, err
		}
		p.waiting(driver.WaitStarting)
		if err := p.box.agents.Wake(ctx, p.agent); err != nil {
			return nil, fmt.Errorf("wake the agent: %w", err)
		}
	}
}

// commit durably notes that from now on the run may hold the messages.
func (p *prompt) commit(ctx context.Context, run string) error {
	b := p.box
	b.mu.Lock()
	// Whatever changes the batch ends ctx first, under this lock.
	err, known := ctx.Err(), p.entries[0].Run == run
	if err == nil && !known {
		for _, e := range p.entries {
			e.Run, e.Head, e.Reason = run, p.msg.Key, ""
		}
		err = b.store.put(p.agent, p.entries...)
	}
	b.mu.Unlock()
	if err != nil || known {
		return err
	}
	return b.store.sync()
}

// waiting shows a reason. One that says that nothing was typed undoes a commit.
func (p *prompt) waiting(reason driver.Reason) {
	b := p.box
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range p.entries {
		if e.State != api.SendQueued || e.Reason == string(reason) && e.Run == "" {
			continue
		}
		if e.Reason = string(reason); e.Run != "" && !reason.Typed() {
			e.Run, e.Head = "", ""
			// If this is lost, a restart errs towards not sending twice.
			_ = b.store.put(p.agent, e)
		}
		b.Changed.Raise()
	}
}
