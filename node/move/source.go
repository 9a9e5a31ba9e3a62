package move

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/workspace"
)

// copiesAtOnce keeps a drain from running git in thirty repositories together.
const copiesAtOnce = 3

// source is the side that an agent, or a copy of its work, leaves from.
type source struct {
	*base
	copying  *semaphore.Weighted
	bringing keyedMutex

	mu sync.Mutex // guards undecided and moving
	// undecided has a channel for each shipment under way, closed at its end.
	undecided map[string]chan struct{}
	moving    map[api.AgentID]context.CancelCauseFunc
}

func newSource(b *base) *source {
	s := &source{
		base: b, copying: semaphore.NewWeighted(copiesAtOnce),
		undecided: map[string]chan struct{}{}, moving: map[api.AgentID]context.CancelCauseFunc{},
	}
	opDecision.Handle(b.Router, s.tellDecision)
	api.AgentsCancelMove.Handle(b.Router, s.cancel)
	return s
}

// open marks a shipment as under way until decided is called.
func (s *source) open(id string) (decided func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := make(chan struct{})
	s.undecided[id] = done
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.undecided, id)
		close(done)
	})
}

func (s *source) tellDecision(ctx context.Context, about aboutShipment) (decision, error) {
	s.mu.Lock()
	done := s.undecided[about.ID]
	s.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return decision{}, context.Cause(ctx)
		}
	}
	if c, released := s.claims.forShipment(about.Agent, s.self(), about.ID); released {
		return decision{&c}, nil
	}
	return decision{}, nil
}

// reserve admits one move of an agent at a time.
func (s *source) reserve(id api.AgentID, cancel context.CancelCauseFunc) (release func(), err error) {
	defer s.owning.lock(string(id))()
	r, err := s.record(id)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moving[id] != nil || r.Suspended {
		return nil, api.Errorf(api.Busy, "%s is already moving", r.Name).WithHint("`hesperctl move %s --cancel` calls off a move that waits", id)
	}
	s.moving[id] = cancel
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.moving, id)
	}), nil
}

func (s *source) isMoving(id api.AgentID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.moving[id] != nil
}

var errCalledOff = api.Errorf(api.Cancelled, "the move was called off")

func (s *source) cancel(ctx context.Context, t api.Target) (api.Agent, error) {
	s.mu.Lock()
	cancel := s.moving[t.ID()]
	s.mu.Unlock()
	if cancel == nil {
		return api.Agent{}, api.Errorf(api.NotFound, "%s has no move that could still be called off", t.ID())
	}
	cancel(errCalledOff)
	if _, err := s.Host.Await(ctx, t.ID(), func(r agent.Record) bool { return r.Labels[api.LabelMove] == "" && !r.Suspended }); err != nil {
		return api.Agent{}, api.Errorf(api.Exists, "it was too late to call the move off")
	}
	return s.Roster.Show(t.ID())
}

// destination resolves a machine that both this one and the caller control.
func (b *base) destination(ctx context.Context, name string) (api.MachineID, error) {
	to, err := b.Pool.Resolve(name)
	if err != nil {
		return "", err
	}
	for _, who := range []api.MachineID{b.caller(ctx), b.self()} {
		if who != to && !b.Pool.Controls(who, to) {
			return "", api.Errorf(api.Forbidden, "%s does not control %s", b.Pool.Name(who), b.Pool.Name(to)).
				WithHint("on %s, run `hesperctl machines allow %s`", b.Pool.Name(to), b.Pool.Name(who))
		}
	}
	return to, nil
}

// bring gives a machine a project that it lacks, as its main checkout is now.
// If that is the folder of an agent that is about to follow, the target keeps it for that agent.
func (s *source) bring(ctx context.Context, to api.MachineID, hint api.ProjectHint, follower api.AgentID) (sent int64, notes []string, err error) {
	defer s.bringing.lock(string(to) + hint.ID)()
	p, _ := s.Projects.Get(hint.ID)
	if p.Path == "" {
		return 0, nil, api.Errorf(api.NotFound, "neither %s nor this machine has the project %s", s.Pool.Name(to), hint.Name)
	}
	repo, err := s.Checkpoints.Open(ctx, p.Path)
	if err != nil {
		return 0, nil, err
	} else if s.isHome(repo.Root) {
		return 0, nil, api.Errorf(api.Usage, "%s is not a project that could be brought to %s", repo.Root, s.Pool.Name(to))
	}
	ship := &shipper{base: s.base, to: to, repo: repo, owner: api.AgentID("project-" + hint.ID), shipment: shipment{
		ID: rand.Text(), Purpose: toBring, Agent: follower, Project: hint,
	}}
	if reply, err := ship.check(ctx); err != nil || !reply.LacksProject {
		return 0, nil, err
	}
	defer s.open(ship.ID)()
	api.Progress(ctx, api.Step{Text: fmt.Sprintf("bringing %s to %s", hint.Name, s.Pool.Name(to))})
	if err := ship.round(ctx, agent.Record{}, &lastRound{}); err != nil {
		return 0, nil, fmt.Errorf("bring %s to %s: %w", hint.Name, s.Pool.Name(to), err)
	}
	return ship.sent, append([]string{fmt.Sprintf("the project %s was brought to %s", hint.Name, s.Pool.Name(to))}, ship.leftBehind(ctx)...), nil
}

// leftFolder is the folder that an agent left, and the state that it left it in.
type leftFolder struct {
	Repo       workspace.Repo `json:"repo"`
	Checkpoint string         `json:"checkpoint"`
	Head       string         `json:"head,omitempty"`
	Branch     string         `json:"branch,omitempty"`
	Alias      alias          `json:"alias,omitzero"`
	Worktree   bool           `json:"worktree,omitempty"`
}

func (f leftFolder) at(c workspace.Checkpoint) leftFolder {
	f.Checkpoint, f.Head, f.Branch = c.ID, c.Head, string(c.Branch)
	return f
}
