package review

import (
	"context"
	"encoding/json"
	"fmt"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/workspace"
)

const (
	stateKey     = "review"
	stateVersion = 1
)

// state is what an agent's record keeps of its review, and carries in a move.
type state struct {
	Version int `json:"version"`
	// Accepted is a commit of the base, once that has gained a hunk.
	Accepted string `json:"accepted,omitempty"`
	// Shown has the version that each caller last asked to be held to.
	Shown map[string]string `json:"shown,omitempty"`
	// Repo has the review's refs, which outlive a worktree.
	Repo *workspace.Repo `json:"repo,omitempty"`
}

// rejectedLabel keeps a review's rejections as pairs of commits (before, after).
func rejectedLabel(id api.AgentID) string { return string(id) + "/rejected" }

func stateOf(record agent.Record) (state, error) {
	var s state
	if raw := record.Extra[stateKey]; raw != nil {
		if err := json.Unmarshal(raw, &s); err != nil {
			return s, fmt.Errorf("the review of %s: %w", record.Name, err)
		}
	}
	if s.Version > stateVersion {
		return s, fmt.Errorf("the review of %s has format %d, which needs a newer Hesper", record.Name, s.Version)
	}
	if s.Shown == nil {
		s.Shown = map[string]string{}
	}
	s.Version = stateVersion
	return s, nil
}

// save stores the state and the size of a review, if they have changed. The
// caller holds the agent's lock.
func (r *Reviewer) save(v *view, change func(*state)) error {
	record, err := r.record(v.agent)
	if err != nil {
		return err
	}
	s, err := stateOf(record)
	if err != nil {
		return err
	}
	s.Repo = &v.repo
	change(&s)
	raw, err := json.Marshal(s)
	if err != nil || string(raw) == string(record.Extra[stateKey]) && record.ToReview() == v.size {
		return err
	}
	return r.Host.Update(v.agent, func(record *agent.Record) {
		if record.Extra == nil {
			record.Extra = map[string]json.RawMessage{}
		}
		record.Extra[stateKey] = raw
		record.SetLabel(api.LabelReview, v.size.Label())
	})
}

func (r *Reviewer) record(id api.AgentID) (agent.Record, error) {
	if record, ok := r.Host.Get(id); ok {
		return record, nil
	}
	return agent.Record{}, api.Errorf(api.NotFound, "no agent %s on this machine", id)
}

// reader names a caller in [state.Shown].
func (r *Reviewer) reader(ctx context.Context) string {
	caller := api.CallerOf(ctx)
	if !caller.Remote() {
		caller.Machine = r.Self
	}
	return string(caller.Machine) + "/" + string(caller.Agent)
}
