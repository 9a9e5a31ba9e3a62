package agent

import (
	"context"
	"sync"
	"time"

	"hesper/node/api"
)

// Notices are this machine's own entries in the queue. They are not stored:
// whoever raised one raises it again after a restart.
type Notices struct {
	// List publishes a notice, or with nil withdraws it.
	List func(api.AgentID, *api.Agent)

	mu   sync.Mutex // guards open, and orders publishing
	open map[api.AgentID]openNotice
}

type openNotice struct {
	request api.Attention
	since   time.Time
	answer  func(context.Context, api.Answer) error
}

// Raise puts a notice in the queue, or replaces the one with its ID, which must
// be unique in the pool (see [IDFrom]). An answer is checked against the
// request, then given to answer with the caller's context. If that succeeds,
// the notice is withdrawn.
func (n *Notices) Raise(notice api.Notice, answer func(context.Context, api.Answer) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open == nil {
		n.open = map[api.AgentID]openNotice{}
	}
	open := openNotice{notice.Attention, time.Now(), answer}
	if old, ok := n.open[notice.ID]; ok && old.request.ID == open.request.ID {
		open.since = old.since
	}
	n.open[notice.ID] = open
	n.List(notice.ID, &api.Agent{
		Name: notice.Name, Kind: api.NoticeKind, State: notice.Attention.Kind, Attention: &notice.Attention, Project: notice.Project,
		Created: open.since, Since: open.since, Labels: map[string]string{"link": notice.Link},
	})
}

// Withdraw takes a notice out of the queue, if it is there.
func (n *Notices) Withdraw(id api.AgentID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, ok := n.open[id]; ok {
		delete(n.open, id)
		n.List(id, nil)
	}
}

func (n *Notices) request(id api.AgentID) (*api.Attention, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	open, ok := n.open[id]
	return &open.request, ok
}

func (n *Notices) answer(ctx context.Context, id api.AgentID, a api.Answer) error {
	open, err := n.take(id, a)
	if err != nil {
		return err
	}
	err = open.answer(ctx, a)
	n.mu.Lock()
	defer n.mu.Unlock()
	if now, ok := n.open[id]; !ok || now.request.ID != open.request.ID {
		return err
	}
	if n.open[id] = open; err == nil {
		delete(n.open, id)
		n.List(id, nil)
	}
	return err
}

// take reserves a notice for one answer.
func (n *Notices) take(id api.AgentID, a api.Answer) (openNotice, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	open := n.open[id]
	choices := len(open.request.Choices)
	switch {
	case open.answer == nil || a.Request != open.request.ID:
		return open, api.Errorf(api.Exists, "that request has been answered or has changed")
	case a.Decision == api.Deny:
	case choices > 0 && (a.Decision != api.Choose || a.Choice < 1 || a.Choice > choices):
		return open, api.Errorf(api.Usage, "this is a question with %d choices", choices).WithHint("`hesperctl choose %s N`", id)
	case choices == 0 && a.Decision != api.Allow:
		return open, api.Errorf(api.Usage, "this request can be approved or denied")
	}
	n.open[id] = openNotice{request: open.request, since: open.since}
	return open, nil
}
