package outbox

import (
	"context"
	"fmt"
	"strings"

	"hesper/node/agent"
	"hesper/node/api"
)

// Notices is the part of the person's queue that a machine fills itself.
type Notices interface {
	Raise(api.Notice, func(context.Context, api.Answer) error)
	Withdraw(api.AgentID)
}

// Report keeps a notice in the queue for each message that failed after its
// sender had gone, until ctx ends.
func (b *Box) Report(ctx context.Context, notices Notices) error {
	raised := map[api.AgentID]bool{}
	return b.Changed.Until(ctx, func() (bool, error) {
		failures := b.unseen()
		for id := range raised {
			if _, ok := failures[id]; !ok {
				notices.Withdraw(id)
				delete(raised, id)
			}
		}
		for id, send := range failures {
			if raised[id] {
				continue
			}
			raised[id] = true
			r, _ := b.agents.Get(send.Agent)
			notices.Raise(api.Notice{ID: id, Name: "undelivered", Project: r.Project, Attention: api.Attention{
				ID: send.ID, Kind: api.Errored, Title: fmt.Sprintf("A message for %s was not delivered", send.Agent),
				Detail: send.Reason + "\n\n" + send.Text, Choices: []string{"Send it again", "Dismiss"},
			}}, func(_ context.Context, a api.Answer) error {
				return b.resolve(send, a.Decision == api.Allow || a.Decision == api.Choose && a.Choice == 1)
			})
		}
		return false, nil
	})
}

func (b *Box) unseen() map[api.AgentID]api.Send {
	b.mu.Lock()
	defer b.mu.Unlock()
	failures := map[api.AgentID]api.Send{}
	for id, q := range b.queues {
		for _, e := range q.ended {
			if e.Unseen {
				failures[agent.IDFrom(e.ID)] = e.send(id)
			}
		}
	}
	return failures
}

// resolve marks a failure as seen, and may first queue its text anew.
func (b *Box) resolve(failed api.Send, again bool) error {
	b.mu.Lock()
	e := b.queue(failed.Agent).find(func(e *entry) bool { return e.ID == failed.ID })
	if e == nil {
		b.mu.Unlock()
		return nil
	}
	msg := e.Message
	b.mu.Unlock()
	if msg.Key = "again-" + failed.ID; again {
		if _, err := b.Send(failed.Agent, msg); err != nil {
			return err
		}
	}
	defer b.Changed.Raise()
	b.mu.Lock()
	defer b.mu.Unlock()
	e.Unseen, e.Text = false, strings.Clone(api.Clip(e.Text, preview))
	return b.store.put(failed.Agent, e)
}
