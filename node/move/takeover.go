package move

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"hesper/crdt/sqlite"
	"hesper/node/agent"
	"hesper/node/api"
)

// keep stores the last round of a standby's shipment in place of the copy before it.
func (s *standby) keep(b *berth, last *lastRound) error {
	c := last.Designation
	if c == nil || !c.valid() || !c.Takeover || c.Agent != b.Agent || c.From != b.From || c.To != s.self() {
		return api.Errorf(api.Usage, "the copy does not name this machine as its standby")
	}
	defer s.owning.lock(string(b.Agent))()
	old, _, err := s.copies.get(string(b.Agent))
	if err != nil {
		return err
	}
	copied := b.arrival
	copied.Last, copied.Received = last, time.Now()
	if err := cmp.Or(s.copies.put(string(b.Agent), copied), sqlite.Durably(s.db)); err != nil {
		return err
	}
	return old.Mirror.remove()
}

func (s *standby) standDown(ctx context.Context, about aboutShipment) (api.None, error) {
	return api.None{}, s.drop(ctx, about.Agent)
}

func (s *standby) drop(ctx context.Context, id api.AgentID) error {
	defer s.owning.lock(string(id))()
	copied, ok, err := s.copies.get(string(id))
	if !ok {
		return err
	}
	return cmp.Or(s.copies.delete(string(id)), s.target.discard(ctx, copied))
}

// prune drops the old copies of agents that no longer name this machine. One
// whose owner is merely away stays, however old.
func (s *standby) prune(ctx context.Context, before time.Time) error {
	copies, err := s.copies.list("")
	for _, copied := range copies {
		listed, _ := s.Roster.Get(copied.Agent)
		if copied.Received.Before(before) && (listed.Closed || listed.Labels[api.LabelStandby] != string(s.self())) {
			err = errors.Join(err, s.drop(ctx, copied.Agent))
		}
	}
	return err
}

// requestTakeover runs where the person asked, and passes the request to the standby.
func (s *standby) requestTakeover(ctx context.Context, p api.TakeOver) (api.Moved, error) {
	listed, err := s.Roster.Show(p.ID())
	if err != nil {
		return api.Moved{}, err
	}
	name := p.To
	if name == "" || name == api.Auto {
		name = listed.Labels[api.LabelStandby]
	}
	if name == "" {
		return api.Moved{}, noStandby(listed.Name + " has no standby")
	} else if listed.Reachable {
		return api.Moved{}, stillThere(listed.Machine)
	}
	to, err := s.Pool.Resolve(name)
	if err != nil {
		return api.Moved{}, err
	}
	moved, err := opTakeOver.Call(ctx, s.Router, aboutShipment{On: api.At(to), Agent: listed.ID})
	if err == nil {
		moved.Agent = s.Roster.Arrived(ctx, moved.Agent)
	}
	return moved, err
}

func noStandby(what string) error {
	return api.Errorf(api.NotFound, "%s", what).
		WithHint("`hesperctl history resume` can continue its conversation, without its uncommitted files")
}

func stillThere(machine string) error {
	return api.Errorf(api.Exists, "%s is reachable, so there is nothing to take over", machine).WithHint("move it without --takeover")
}

func (s *standby) takeOver(ctx context.Context, about aboutShipment) (api.Moved, error) {
	defer s.copying.lock(string(about.Agent))()
	a, err := s.takeable(about.Agent)
	if err != nil {
		return api.Moved{}, err
	}
	a.ID, a.Claim = rand.Text(), a.Last.Designation
	b, err := s.target.admit(a)
	if err != nil {
		return api.Moved{}, err
	}
	// From here on it is seen through, also after a crash.
	if err := cmp.Or(s.target.stored.put(a.ID, a), sqlite.Durably(s.db)); err != nil {
		b.Last = nil
	}
	s.target.see(b)
	if _, here := s.Host.Get(a.Agent); !here {
		return api.Moved{}, api.Errorf(api.Failed, "the takeover failed: %s", cmp.Or(b.outcome.Failure, "it cannot be stored"))
	}
	warn("drop a standby copy", a.Agent, s.copies.delete(string(a.Agent)))
	if b.outcome.Failure != "" {
		return api.Moved{}, api.Errorf(api.Failed, "%s is on %s now, but could not resume: %s", a.Name, s.Pool.Name(s.self()), b.outcome.Failure)
	}
	moved := b.outcome.Moved
	age := fmt.Sprintf("it continues from the end of turn %d, copied %s ago", moved.Turns, time.Since(a.Received).Round(time.Second))
	moved.Notes = append([]string{age}, moved.Notes...)
	return moved, ctx.Err()
}

// takeable returns the copy of an agent, if nothing known here speaks against using it.
func (s *standby) takeable(id api.AgentID) (arrival, error) {
	a, ok, err := s.copies.get(string(id))
	listed, _ := s.Roster.Get(id)
	if err != nil {
		return a, err
	} else if !ok || listed.ID != "" && listed.Labels[api.LabelStandby] != string(s.self()) {
		return a, noStandby(s.Pool.Name(s.self()) + " has no standby copy of " + cmp.Or(listed.Name, string(id)))
	}
	var r agent.Record
	if err := json.Unmarshal(a.Last.Record, &r); err != nil {
		return a, err
	}
	designated := a.Last.Designation.ends()
	switch top := s.claims.top(id, travel{Birth: s.travelOf(r).Birth, Tenure: designated}); {
	case top != designated:
		return a, api.Errorf(api.Exists, "%s has gone to %s since this copy was made", r.Name, s.Pool.Name(top.Owner))
	case s.Pool.Online(top.Owner):
		return a, stillThere(s.Pool.Name(top.Owner))
	}
	return a, nil
}
