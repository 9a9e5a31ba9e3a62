package outbox

import (
	"context"
	"errors"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
)

const (
	// linger is how long a sender waits for what should pass by itself, such as a start.
	linger = 10 * time.Second
	// movePatience is how long a sender waits for a move to end.
	movePatience = time.Minute
)

// Serve registers the operations on queues.
func (b *Box) Serve(router *api.Router) {
	api.AgentsSend.Handle(router, func(ctx context.Context, p api.SendText) (api.Send, error) {
		send, err := b.serveSend(ctx, p)
		if !errors.Is(err, ErrMoving) {
			return send, err
		}
		settled, cancel := context.WithTimeout(ctx, movePatience)
		defer cancel()
		_, err = b.agents.Await(settled, p.ID(), func(r agent.Record) bool { return !r.Suspended })
		switch {
		case err == nil:
			return b.serveSend(ctx, p)
		case api.CodeOf(err) == api.NotFound && !api.CallerOf(ctx).Remote():
			// The key is held by this call until it returns, but only here.
			return api.AgentsSend.Call(api.WithKey(settled, api.KeyOf(ctx)), router, p)
		}
		return api.Send{}, ErrMoving
	})
	api.AgentsSends.Handle(router, func(_ context.Context, p api.Target) ([]api.Send, error) { return b.List(p.ID()), nil })
	api.AgentsCancelSend.Handle(router, func(ctx context.Context, p api.CancelSend) ([]api.Send, error) {
		return b.Cancel(p.ID(), p.Send, api.CallerOf(ctx).Agent)
	})
}

func (b *Box) serveSend(ctx context.Context, p api.SendText) (api.Send, error) {
	from := api.CallerOf(ctx).Agent
	// Keys can answer a dialog, and a CLI's commands can change its permissions.
	if from != "" && (len(p.Keys) > 0 || p.NoSubmit) {
		return api.Send{}, api.Errorf(api.Forbidden, "an agent may send a prompt, but neither keys nor a draft")
	}
	if err := driver.CheckKeys(p.Keys); err != nil {
		return api.Send{}, err
	}
	send := api.Send{Agent: p.ID(), State: api.SendDelivered, Created: time.Now()}
	if p.Text != "" || len(p.Keys) == 0 {
		msg := Message{Text: p.Text, NoSubmit: p.NoSubmit, AfterTurn: p.AfterTurn, Batch: p.Batch, From: from, Command: from == "" && p.Batch == ""}
		if key := api.KeyOf(ctx); key != "" {
			msg.Key = string(from) + "/" + key
		}
		var err error
		if send, err = b.SendAndWatch(ctx, p.ID(), msg, p.Wait); err != nil || len(p.Keys) == 0 {
			return send, err
		}
	}
	// Keys pressed later would meet whatever is on the screen then.
	if send.State == api.SendQueued {
		if _, err := b.Cancel(p.ID(), send.ID, ""); err != nil {
			return send, api.Errorf(api.Busy, "the text is on its way, but the keys were not pressed: %s", send.Reason)
		}
		return send, api.Errorf(api.Busy, "nothing was sent: %s", send.Reason).WithHint("without --key, the text would wait in the queue")
	}
	return send, b.press(ctx, p.ID(), p.Keys, p.Text != "")
}

// press presses keys. With unseen, the screen has changed since the sender chose them.
func (b *Box) press(ctx context.Context, id api.AgentID, keys []string, unseen bool) error {
	if r, _ := b.agents.Get(id); r.State == api.Asleep {
		unseen = true
		if err := b.agents.Wake(ctx, id); err != nil {
			return err
		}
		if _, err := b.agents.Await(ctx, id, func(r agent.Record) bool { return r.State != api.Starting }); err != nil {
			return err
		}
	}
	run := b.agents.Run(id)
	if run == nil {
		return driver.ErrEnded
	}
	if unseen {
		return run.PressClearOfDialogs(ctx, keys...)
	}
	return run.Press(ctx, keys...)
}

// SendAndWatch is Send, but returns only when the message has been delivered or,
// unless toTheEnd, has to wait for something that may last. A failure is an error.
func (b *Box) SendAndWatch(ctx context.Context, id api.AgentID, msg Message, toTheEnd bool) (api.Send, error) {
	send, err := b.enqueue(id, msg, 1)
	if err != nil {
		return send, err
	}
	watching, cancel := ctx, context.CancelFunc(func() {})
	if !toTheEnd {
		watching, cancel = context.WithTimeout(ctx, linger)
	}
	defer cancel()
	for over := false; !over; {
		changed, before := b.Changed.Next(), send.Reason
		if send, over = b.watch(send, watching.Err() != nil, toTheEnd); over {
			break
		}
		if toTheEnd && send.Reason != "" && send.Reason != before {
			api.Progress(ctx, api.Step{Text: "waiting: " + send.Reason})
		}
		select {
		case <-changed:
		case <-watching.Done():
		}
	}
	switch send.State {
	case api.SendFailed:
		return send, api.Errorf(api.Failed, "not delivered: %s", send.Reason)
	case api.SendCancelled:
		return send, api.Errorf(api.Cancelled, "the message was cancelled, or its agent was removed")
	case api.SendQueued:
		return send, b.store.sync()
	case api.SendDelivered:
	}
	return send, nil
}

// watch returns a message's state, and whether its sender now stops watching.
func (b *Box) watch(send api.Send, giveUp, toTheEnd bool) (_ api.Send, over bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var e *entry
	q := b.queues[send.Agent]
	if q != nil {
		e = q.find(func(e *entry) bool { return e.ID == send.ID })
	}
	if e == nil {
		if send.State = api.SendCancelled; b.left[send.ID] {
			send.State, send.Reason = api.SendQueued, "it went with the agent to another machine"
			delete(b.left, send.ID)
		}
		return send, true
	}
	if send = e.send(send.Agent); e.State == api.SendQueued {
		// What holds up the first message holds up all.
		head := q.waiting[0].Reason
		if send.Reason = head; e != q.waiting[0] && (head == "" || driver.Reason(head).Typed()) {
			send.Reason = waitEarlier
		}
		passing := head == "" || head == waitEarlier || head == string(driver.WaitStarting) || head == string(driver.WaitTyping)
		if !giveUp && (passing || toTheEnd) {
			return send, false
		}
	}
	e.watchers--
	return send, true
}
