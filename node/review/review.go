// Package review shows what an agent changed, and carries out a person's
// decisions on it.
//
// A review compares two trees. The base starts as the agent's folder before its
// first turn, and gains each hunk that is accepted. The other is the folder now,
// which loses each hunk that is rejected. Everything runs on the agent's machine.
package review

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/move"
	"hesper/node/outbox"
	"hesper/node/workspace"
)

// Parts are what a Reviewer builds on.
type Parts struct {
	Self        api.MachineID
	Router      *api.Router
	Host        *agent.Host
	Roster      *agent.Roster
	Checkpoints *move.Checkpoints
	Outbox      *outbox.Box
}

// Reviewer serves the reviews of this machine's agents.
type Reviewer struct {
	Parts
	changes event.Queue[agent.Change]

	mu    sync.Mutex // guards all below
	locks map[api.AgentID]*sync.Mutex
	// recent has each agent's last view, the newest last.
	recent []*view
	// glances has the latest round's look at each working tree, by its root.
	glances map[string]glance
}

// New registers the operations.
func New(parts Parts) *Reviewer {
	r := &Reviewer{Parts: parts, locks: map[api.AgentID]*sync.Mutex{}, glances: map[string]glance{}}
	api.ReviewList.Handle(r.Router, r.list)
	api.ReviewSize.Handle(r.Router, r.size)
	api.ReviewDiff.Handle(r.Router, r.diff)
	api.ReviewEvidence.Handle(r.Router, r.evidence)
	api.ReviewAccept.Handle(r.Router, r.accept)
	api.ReviewReject.Handle(r.Router, r.reject)
	api.ReviewUndoReject.Handle(r.Router, r.undoReject)
	api.ReviewSendBack.Handle(r.Router, r.sendBack)
	api.ReviewMerge.Handle(r.Router, r.merge)
	r.Host.Changed.Subscribe(func(c agent.Change) {
		// A shell's every command is a turn, which is too often to read the folder.
		ended := c.TurnEnded() && c.New.Kind != api.Shell || c.Old.ID != "" && c.Old.State != api.Exited && c.New.State == api.Exited
		if c.Removed || ended && !c.New.Closed && !c.New.Suspended {
			r.changes.Push(c)
		}
	})
	return r
}

// Run keeps each agent's [api.LabelReview] true as turns end, which also has the
// diff ready before it is asked for.
func (r *Reviewer) Run(ctx context.Context) error {
	for {
		changes, err := r.changes.Take(ctx)
		if err != nil {
			return err
		}
		measured := map[api.AgentID]bool{}
		for _, c := range changes {
			if c.Removed {
				err = r.forget(ctx, c.Old)
			} else if now, _ := r.Host.Get(c.New.ID); !measured[c.New.ID] && !now.Closed && !r.Host.Closing(c.New.ID) {
				measured[c.New.ID] = true
				_, err = r.size(ctx, api.MeasureChanges{Target: api.To(c.New.ID)})
			}
			if err != nil && ctx.Err() == nil && api.CodeOf(err) != api.NotFound {
				slog.Warn("cannot update a review", "agent", c.Old.ID, "err", err)
			}
		}
	}
}

// lock has one thing happen to an agent's review at a time.
func (r *Reviewer) lock(id api.AgentID) (unlock func()) {
	r.mu.Lock()
	lock := r.locks[id]
	if lock == nil {
		lock = &sync.Mutex{}
		r.locks[id] = lock
	}
	r.mu.Unlock()
	lock.Lock()
	return lock.Unlock
}

func (r *Reviewer) forget(ctx context.Context, gone agent.Record) error {
	defer r.lock(gone.ID)()
	r.mu.Lock()
	delete(r.locks, gone.ID)
	clear(r.glances)
	r.recent = slices.DeleteFunc(r.recent, func(v *view) bool { return v.agent == gone.ID })
	r.mu.Unlock()
	s, err := stateOf(gone)
	if err != nil || s.Repo == nil {
		return err
	}
	return s.Repo.Surviving().Drop(ctx, workspace.AcceptedLabel(gone.ID), rejectedLabel(gone.ID), workspace.ReviewLabel(gone.ID))
}

func (r *Reviewer) size(ctx context.Context, t api.MeasureChanges) (api.DiffSize, error) {
	defer r.lock(t.ID())()
	if last := r.lastView(t.ID()); last != nil && t.Round != "" && r.holds(last, r.glance(ctx, last.repo, t.Round)) {
		return last.size, nil
	}
	v, err := r.look(ctx, t.ID(), sizeOnly)
	if api.CodeOf(err) == api.NotFound {
		if record, here := r.Host.Get(t.ID()); here && record.Labels[api.LabelReview] != "" {
			return api.DiffSize{}, r.Host.Update(t.ID(), func(record *agent.Record) { record.SetLabel(api.LabelReview, "") })
		}
		return api.DiffSize{}, nil
	} else if err != nil {
		return api.DiffSize{}, err
	}
	return v.size, nil
}

type glance struct {
	round       string
	fingerprint func() string
}

// glance returns a fingerprint from after a round began, or "".
func (r *Reviewer) glance(ctx context.Context, repo workspace.Repo, round string) string {
	r.mu.Lock()
	g := r.glances[repo.Root]
	if g.round != round {
		g = glance{round, sync.OnceValue(func() string {
			survey, _ := repo.Survey(ctx) // the full look that follows reports a failure
			return survey.Fingerprint
		})}
		r.glances[repo.Root] = g
	}
	r.mu.Unlock()
	return g.fingerprint()
}

// listPatience is how long the list waits for one agent's folder.
const listPatience = 20 * time.Second

func (r *Reviewer) list(ctx context.Context, _ api.None) ([]api.Reviewable, error) {
	finished := r.Roster.Select(func(a api.Agent) bool {
		return !a.Closed && slices.Contains(api.Kinds, a.Kind) && !midTurn(a) && (a.Kind != api.Shell || agent.Finished(a))
	})
	items, round := make([]api.Reviewable, len(finished)), rand.Text()
	var group errgroup.Group
	group.SetLimit(8)
	for i, a := range finished {
		group.Go(func() error {
			if item, due := r.measure(ctx, a, round); due {
				items[i] = item
			}
			return nil
		})
	}
	err := errors.Join(group.Wait(), ctx.Err())
	items = slices.DeleteFunc(items, func(item api.Reviewable) bool { return item.ID == "" })
	slices.SortFunc(items, func(a, b api.Reviewable) int { return a.Since.Compare(b.Since) })
	return items, err
}

// measure asks an agent's machine for its size, or else goes by the last one known.
func (r *Reviewer) measure(ctx context.Context, a api.Agent, round string) (_ api.Reviewable, due bool) {
	last := a.ToReview()
	if !a.Reachable {
		return api.Reviewable{Agent: a, DiffSize: last, Stale: a.Machine + " is offline"}, last.Files > 0
	}
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	size, err := api.ReviewSize.Call(ctx, r.Router, api.MeasureChanges{Target: api.To(a.ID), Round: round})
	if err != nil {
		return api.Reviewable{Agent: a, DiffSize: last, Stale: err.Error()}, last.Files > 0 || api.CodeOf(err) != api.Forbidden
	}
	return api.Reviewable{Agent: a, DiffSize: size}, size.Files > 0
}

// midTurn reports whether an agent may be about to change its files.
func midTurn(a api.Agent) bool {
	return !a.State.Settled() || a.State == api.Approval || a.State == api.Question
}
