package agent

import (
	"cmp"
	"context"

	"hesper/crdt/sqlite"
	"hesper/node/api"
)

// Suspend ends an agent's process and shows it as moving, until Unsuspend or
// Release, across restarts too. It returns the final record, and can be repeated.
func (h *Host) Suspend(ctx context.Context, id api.AgentID) (Record, error) {
	err := h.inTurn(ctx, id, func(ctx context.Context, r Record) error {
		if r.Closed {
			return api.Errorf(api.Usage, "%s is closed", id).WithHint("`hesperctl resume %s` brings it back", id)
		}
		err := h.want(ctx, id, stopGrace, func(r *Record) {
			if r.State == api.Exited {
				r.Want = Stopped
			}
			r.Suspended = true
			r.rest("")
		})
		return cmp.Or(err, sqlite.Durably(h.store.db))
	})
	r, _ := h.Get(id)
	return r, err
}

// Unsuspend returns a suspended agent to what it was: running, asleep or
// stopped. First change, if not nil, may set a Note, a Task or Fork. The error
// is that of the launch; Await sees how the process then fares.
func (h *Host) Unsuspend(ctx context.Context, id api.AgentID, change func(*Record)) error {
	return h.inTurn(ctx, id, func(ctx context.Context, r Record) error {
		if !r.Suspended {
			return nil
		}
		return h.want(ctx, id, 0, func(r *Record) {
			if r.Suspended = false; change != nil {
				change(r)
			}
		})
	})
}

// Adopt durably stores a record from another machine, suspended, under this
// machine's profile of the same name. The caller has set Dir, Branch, Worktree
// and Transcript for this machine. It replaces a suspended record of that id.
func (h *Host) Adopt(ctx context.Context, r Record) error {
	profile, err := h.Choose(ctx, r.Profile, r.Kind)
	if err != nil {
		return err
	}
	if profile.Unattended() && !r.Unattended {
		return api.Errorf(api.Forbidden, "the profile %s does not prompt on that machine, and does where the agent is now", profile.Name)
	}
	r = r.clone()
	r.Follow(profile)
	r.Suspended, r.Closed, r.Exit = true, false, nil
	r.Rev++
	r.rest("")
	if _, here := h.Get(r.ID); here {
		err = h.inTurn(ctx, r.ID, func(_ context.Context, old Record) error {
			if !old.Suspended {
				return api.Errorf(api.Exists, "agent %s already lives here", r.ID)
			}
			return h.Update(r.ID, func(now *Record) { *now = r; now.Run = max(r.Run, old.Run) })
		})
	} else {
		var e *entry
		if e, err = h.add(r); err == nil {
			e.turn.Unlock()
		}
	}
	return cmp.Or(err, sqlite.Durably(h.store.db))
}

// Release ends any process of an agent that now lives elsewhere, and forgets
// its record. Its folder and transcript stay. It can be repeated.
func (h *Host) Release(ctx context.Context, id api.AgentID) error {
	err := h.inTurn(ctx, id, func(ctx context.Context, _ Record) error {
		if err := h.want(ctx, id, stopGrace, func(r *Record) { r.Suspended = true }); err != nil {
			return err
		}
		return cmp.Or(h.forget(id), sqlite.Durably(h.store.db))
	})
	if api.CodeOf(err) == api.NotFound {
		return nil
	}
	return err
}
