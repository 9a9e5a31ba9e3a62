package tree

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

const (
	attemptTakes = 15 * time.Second
	retryAfter   = 2 * time.Second
	maxAutomatic = 16 << 10
)

// run reports for the children that will not, and carries reports to parents.
// It wakes only for changes to agents that are in a tree or have a report due.
func (r *reports) run(ctx context.Context) error {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	defer r.host.Changed.Subscribe(func(c agent.Change) {
		if c.New.Labels[reportLabel] != "" {
			r.wake.Raise()
		}
	})()
	defer r.roster.Changed.Subscribe(func(e api.AgentEvent) {
		if e.Agent.Parent != "" || r.awaited.Load() {
			r.wake.Raise()
		}
	})()
	// A task is owed a report from when it arrives, whatever was reported while it waited.
	var tasks event.Queue[api.Send]
	defer r.Outbox.Ended.Subscribe(func(send api.Send) {
		if send.State == api.SendDelivered && send.From != "" {
			tasks.Push(send)
		}
	})()
	attempts.Go(func() {
		for ctx.Err() == nil {
			arrived, _ := tasks.Take(ctx)
			for _, task := range arrived {
				if child, _ := r.host.Get(task.Agent); child.Parent == task.From {
					r.owe(child.ID, due)
				}
			}
		}
	})
	return r.wake.Until(ctx, func() (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.standIn()
		r.dispatch(ctx, &attempts)
		r.changed.Raise()
		return false, nil
	})
}

// standIn reports for each child that has stopped without doing so.
func (r *reports) standIn() {
	for _, child := range r.host.List() {
		switch child.Labels[reportLabel] {
		case sending:
			if !slices.ContainsFunc(r.waiting, func(w *report) bool { return w.child == child.ID }) {
				r.owe(child.ID, "")
			}
		case due:
			if outcome := r.outcome(child); outcome != "" {
				r.reportFor(child, outcome)
			}
		}
	}
}

func (r *reports) reportFor(child agent.Record, outcome string) {
	named, _ := r.roster.Get(child.ID)
	_, err := r.store(child.Agent, &report{
		key: fmt.Sprintf("ended-%s-%d-%d", child.ID, child.Run, child.Since.UnixNano()), automatic: true,
		text: fmt.Sprintf("Your child %s (%s) %s", named.Name, child.ID, api.Clip(outcome, maxAutomatic)),
	})
	if err != nil {
		slog.Warn("cannot report for a child", "agent", child.ID, "err", err)
	}
}

// outcome says how a child has ended, or is "" while more may come of it.
func (r *reports) outcome(child agent.Record) string {
	owing := func(a api.Agent) bool { return a.Labels[reportLabel] != "" }
	// Its children are read first: one stops owing only after its report counts as a send.
	waits := slices.ContainsFunc(r.roster.Children(child.ID), owing)
	child, _ = r.host.Get(child.ID)
	switch {
	case child.Attention != nil && child.Attention.Kind == api.Errored:
		return fmt.Sprintf("failed without reporting: %s\n%s", child.Attention.Title, child.Attention.Detail)
	case child.State == api.Exited:
		return "ended without reporting. Its last message was:\n" + child.Result
	case waits || child.Sends > 0 || child.Jobs > 0 || child.Task != "":
		return ""
	case child.State == api.Done || child.State == api.Asleep:
		return "finished without reporting. Its last message was:\n" + child.Result
	case child.State == api.Idle:
		return "is idle and has not reported; it may have been interrupted."
	}
	return ""
}

// dispatch sends off the oldest report for each parent.
func (r *reports) dispatch(ctx context.Context, attempts *sync.WaitGroup) {
	r.awaited.Store(len(r.waiting) > 0)
	busy := map[api.AgentID]bool{}
	for _, w := range slices.Clone(r.waiting) {
		parent, _ := r.roster.Get(w.parent)
		switch ended := r.listening(w.parent); {
		case w.trying:
			busy[w.parent] = true
		case ended != nil:
			r.refuse(w, ended)
		case busy[w.parent] || !parent.Reachable || parent.State == api.Moving:
			w.tried = true
		default:
			w.trying, busy[w.parent] = true, true
			attempts.Go(func() { r.attempt(ctx, w) })
		}
	}
}

func (r *reports) attempt(ctx context.Context, w *report) {
	call, cancel := context.WithTimeout(ctx, attemptTakes)
	defer cancel()
	_, err := api.TreeDeliver.Call(call, r.Router, api.DeliverReport{Target: api.To(w.parent), Key: w.key, From: w.child, Text: w.text})
	r.mu.Lock()
	switch w.tried = true; api.CodeOf(err) {
	case "":
		w.stuck = nil
		r.Notices.Withdraw(agent.IDFrom(w.key))
		r.drop(w)
	case api.Unavailable, api.Busy, api.Timeout, api.Cancelled:
	default:
		r.refuse(w, err)
	}
	r.mu.Unlock()
	if r.changed.Raise(); err == nil {
		return
	}
	event.Pause(ctx, retryAfter)
	r.mu.Lock()
	defer r.mu.Unlock()
	w.trying = false
	r.wake.Raise()
}

// refuse hands a report that cannot be delivered to the person. It is still
// delivered if the parent comes back before they discard it.
func (r *reports) refuse(w *report, why error) {
	w.tried = true
	if w.automatic && r.listening(w.parent) != nil {
		r.drop(w)
		return
	}
	if w.stuck != nil {
		return
	}
	w.stuck = why
	id := agent.IDFrom(w.key)
	r.Notices.Raise(api.Notice{ID: id, Name: "report of " + string(w.child), Link: "agent?agent=" + string(w.child), Attention: api.Attention{
		ID: string(id), Kind: api.Errored, Title: "A report was not delivered: " + why.Error(), Detail: w.text, Choices: []string{"Discard it"},
	}}, func(context.Context, api.Answer) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.drop(w)
		return nil
	})
}
