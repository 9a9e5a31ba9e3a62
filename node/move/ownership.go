package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

// retryPause spaces the calls to a machine that looks online but does not answer.
const retryPause = 500 * time.Millisecond

func (m *Mover) serveOwnership() {
	api.AgentsMove.Handle(m.Router, m.serveMove)
	opClaims.Handle(m.Router, func(_ context.Context, about aboutShipment) ([]claim, error) { return m.claims.of(about.Agent), nil })
	m.Roster.Owner = m.owner
	m.claims.added.Subscribe(func(c claim) {
		m.tasks.Go(m.Roster.Refresh)
		// A move in progress hears of a hand-back in its outcome, with the messages.
		if c.Takeover || c.From != m.self() && (c.Shipment != handedBack || !m.Pool.Online(c.From)) {
			m.review(c.Agent)
		}
	})
	m.target.arrived.Subscribe(m.review)
	m.Host.BeforeLaunch = append(m.Host.BeforeLaunch, m.refuseSuperseded)
	m.Roster.Refresh()
}

// owner is the roster's rule for an agent that several machines list.
func (m *Mover) owner(id api.AgentID) (api.MachineID, bool) {
	known := m.claims.of(id)
	if len(known) == 0 {
		return "", false
	}
	if r, here := m.Host.Get(id); here {
		return m.claims.top(id, m.travelOf(r)).Owner, true
	}
	listed, ok := m.Roster.Get(id)
	top := highest(listed.MachineID, known)
	return top.Owner, ok && top.rank != rank{}
}

// review has an agent's record catch up with the claims, in the background.
func (m *Mover) review(id api.AgentID) {
	m.tasks.Go(func() {
		owner := m.reconcile(id)
		if owner == "" {
			return
		}
		err := m.persist(m.life, owner, func() error {
			_, err := m.letGo(m.life, id, owner)
			return err
		})
		if api.CodeOf(err) == api.Forbidden { // the new owner has left the pool, or no longer lets this machine ask
			err = m.forget(id)
		}
		warn("finish a move", id, err)
	})
}

// reconcile makes an agent's record agree with the claims. If the agent was
// released, and its new owner has yet to confirm, it returns that owner.
func (m *Mover) reconcile(id api.AgentID) (awaited api.MachineID) {
	defer m.owning.lock(string(id))()
	r, here := m.Host.Get(id)
	if !here || m.life.Err() != nil {
		return ""
	}
	t := m.travelOf(r)
	top := m.claims.top(id, t)
	moving := m.source.isMoving(id)
	switch {
	case top.Owner != m.self() && top.Takeovers == t.Tenure.Takeovers && r.Suspended:
		return top.Owner
	case top.Owner != m.self():
		warn("stop an agent that lives elsewhere", id, m.yield(r, top.Owner))
	case moving || m.target.expects(id):
	default:
		// It was handed back, its move was cut short, or it has just arrived.
		err := m.Host.Update(id, func(r *agent.Record) {
			if r.SetLabel(api.LabelMove, ""); top != t.Tenure {
				m.editTravel(r, func(t *travel) { t.Tenure = top })
			}
		})
		if err == nil && r.Suspended {
			err = m.resume(m.life, r)
		}
		warn("resume an agent", id, err)
	}
	return ""
}

// yield stops an agent that another machine has taken over, and keeps what it
// did here: its folder, a checkpoint of that, and its conversation.
func (m *Mover) yield(r agent.Record, owner api.MachineID) error {
	if !r.Closed {
		var err error
		if r, err = m.Host.Suspend(m.life, r.ID); err != nil {
			return err
		}
	}
	kept := "Its files are untouched in " + r.Dir
	if e, _, err := m.Checkpoints.automatic(m.life, r, atTakeover); err == nil && e.Commit != "" {
		kept += fmt.Sprintf(", and in the checkpoint %.10s", e.Commit)
	}
	kept += ". Its conversation on this machine is in History."
	if r.Sends > 0 {
		kept += fmt.Sprintf(" %d message(s) that waited here were not delivered.", r.Sends)
	}
	m.tell(r, fmt.Sprintf("%s took it over, so its copy on %s was stopped", m.Pool.Name(owner), m.Pool.Name(m.self())), kept)
	return m.Host.Release(m.life, r.ID)
}

// tell puts news about an agent in the queue, until a person dismisses it.
func (b *base) tell(r agent.Record, title, detail string) {
	b.Notices.Raise(api.Notice{
		ID: agent.IDFrom(string(b.self()) + "/move/" + string(r.ID)), Name: api.Line(r.Name, 70) + "-move", Project: r.Project,
		Attention: api.Attention{ID: string(agent.NewID()), Kind: api.Errored, Title: title, Detail: detail, Choices: []string{"Dismiss"}},
	}, func(context.Context, api.Answer) error { return nil })
}

// letGo waits until the new owner has resumed a released agent, and then drops
// the record. Until then the agent can be handed back.
func (m *Mover) letGo(ctx context.Context, id api.AgentID, owner api.MachineID) (outcome, error) {
	result, err := opOutcome.Call(ctx, m.Router, aboutShipment{On: api.At(owner), Agent: id})
	if err != nil {
		return result, err
	}
	if result.heard = time.Now(); result.Returned != nil {
		if m.released(id) {
			err = errors.Join(m.importOutbox(id, result.Outbox), m.claims.state(*result.Returned))
		}
		m.reconcile(id)
		return result, err
	}
	if result.ID != "" {
		m.Roster.Arrived(ctx, result.Agent) // or its tile would vanish for a moment
	}
	return result, m.forget(id)
}

func (b *base) importOutbox(id api.AgentID, exported []byte) error {
	if len(exported) == 0 {
		return nil
	}
	return b.Outbox.Import(id, exported, b.Attachments.Folder(id))
}

// released reports whether this machine has the record of an agent that it does not own.
func (b *base) released(id api.AgentID) bool {
	r, here := b.Host.Get(id)
	return here && b.claims.top(id, b.travelOf(r)).Owner != b.self()
}

func (m *Mover) forget(id api.AgentID) error {
	defer m.owning.lock(string(id))()
	if !m.released(id) {
		return nil
	}
	if err := m.Host.Release(m.life, id); err != nil {
		return err
	}
	return m.Attachments.Forget(id)
}

// persist repeats a call to a machine until it gets through.
func (b *base) persist(ctx context.Context, machine api.MachineID, call func() error) error {
	for {
		if err := b.Pool.WaitOnline(ctx, machine); err != nil {
			return err
		}
		err := call()
		if ctx.Err() != nil || !slices.Contains([]api.Code{api.Unavailable, api.Timeout, api.Cancelled}, api.CodeOf(err)) {
			return err
		}
		event.Pause(ctx, retryPause)
	}
}
