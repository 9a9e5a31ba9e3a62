package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/workspace"
)

// keptClosed is how many closed agents can be reopened. History has the rest.
const keptClosed = 20

// Shut closes an agent. Unless forced, it refuses to lose anything.
func (h *Host) Shut(ctx context.Context, id api.AgentID, force bool) error {
	defer h.tasks.Go(h.expire)
	return h.steer(ctx, id, func(ctx context.Context, r Record) error { return h.shut(ctx, r, force) })
}

func (h *Host) shut(ctx context.Context, r Record, force bool) error {
	if r.Closed {
		return nil
	}
	if !force {
		if loss := h.Loss(ctx, r); loss != "" {
			return api.Errorf(api.Busy, "%s was left running: %s", r.ID, loss).WithHint("wait for it, or add --force")
		}
	}
	closing := &h.entry(r.ID).closing
	closing.Store(true)
	defer closing.Store(false)
	if err := h.want(ctx, r.ID, stopGrace, func(r *Record) { r.Want = Stopped }); err != nil {
		return err
	}
	stopped, _ := h.Get(r.ID)
	for _, hook := range h.BeforeClose {
		if err := hook(ctx, stopped); err != nil && !force {
			return api.Errorf(api.Failed, "%s was stopped but not closed: %w", r.ID, err).WithHint("--force closes it all the same")
		}
	}
	return h.Update(r.ID, func(now *Record) {
		if now.Closed = true; r.State != api.Exited {
			now.Want = r.Want // for Reopen
		}
		now.State = "" // Since becomes the time of closing
		now.rest("closed")
	})
}

// Closing reports whether an agent is in the middle of being closed.
func (h *Host) Closing(id api.AgentID) bool {
	e := h.entry(id)
	return e != nil && e.closing.Load()
}

// Reopen undoes a close.
func (h *Host) Reopen(ctx context.Context, id api.AgentID) error {
	return h.steer(ctx, id, func(ctx context.Context, r Record) error {
		if !r.Closed {
			return api.Errorf(api.Exists, "%s is not closed", id)
		}
		return h.want(ctx, id, 0, func(r *Record) { r.Closed = false })
	})
}

// Remove closes an agent and forgets it.
func (h *Host) Remove(ctx context.Context, id api.AgentID, force bool) error {
	return h.steer(ctx, id, func(ctx context.Context, r Record) error {
		if err := h.shut(ctx, r, force); err != nil {
			return err
		}
		return h.discard(ctx, r)
	})
}

// Tidy closes an agent that has finished, unless that would lose something or
// put work that exists only in its worktree out of sight.
func (h *Host) Tidy(ctx context.Context, id api.AgentID) error {
	defer h.tasks.Go(h.expire)
	return h.steer(ctx, id, func(ctx context.Context, r Record) error {
		if !Finished(r.Agent) {
			return api.Errorf(api.Busy, "it is %s", r.State)
		}
		if loss := h.Loss(ctx, r); loss != "" {
			return api.Errorf(api.Busy, "%s", loss)
		}
		if repo, ok := worktree(ctx, r); ok {
			held, err := repo.Holdings(ctx)
			if err != nil {
				return fmt.Errorf("look through %s: %w", repo.Root, err)
			}
			if !held.Empty() {
				return api.Errorf(api.Busy, "its worktree has %s", held)
			}
		}
		return h.shut(ctx, r, false)
	})
}

// Finished reports whether an agent has done its work and waits for nobody.
func Finished(a api.Agent) bool {
	return !a.Closed && a.Attention == nil && a.Labels[TendedLabel] == "" && (a.State == api.Exited ||
		a.Turns > 0 && (a.State == api.Done || a.Kind != api.Shell && (a.State == api.Idle || a.State == api.Asleep)))
}

func worktree(ctx context.Context, r Record) (workspace.Repo, bool) {
	if !r.Worktree {
		return workspace.Repo{}, false
	}
	repo, err := workspace.Find(ctx, r.Dir)
	return repo, err == nil && repo.Linked()
}

// expire forgets the agents that were closed longest ago.
func (h *Host) expire() {
	if h.expiryDue.Swap(true) { // one that has yet to look will see this close too
		return
	}
	h.expiring.Lock()
	defer h.expiring.Unlock()
	h.expiryDue.Store(false)
	closed := slices.DeleteFunc(h.List(), func(r Record) bool { return !r.Closed })
	slices.SortFunc(closed, func(a, b Record) int { return b.Since.Compare(a.Since) })
	for _, r := range closed[min(keptClosed, len(closed)):] {
		err := h.steer(h.life, r.ID, func(ctx context.Context, r Record) error {
			if !r.Closed {
				return nil
			}
			return h.discard(ctx, r)
		})
		if api.CodeOf(err) == api.Failed {
			slog.Warn("cannot forget a closed agent", "agent", r.ID, "err", err)
		}
	}
}

// discard forgets an agent, and removes its worktree if no other agent is in
// it and it holds the only copy of nothing.
func (h *Host) discard(ctx context.Context, r Record) error {
	if err := h.forget(r.ID); err != nil {
		return err
	}
	repo, ok := worktree(ctx, r)
	if ok && !slices.ContainsFunc(h.List(), func(other Record) bool { return strings.HasPrefix(other.Dir+"/", repo.Root+"/") }) {
		_ = repo.RemoveWorktree(ctx)
	}
	return nil
}

// forget drops the record of an agent without a process. The turn is held.
func (h *Host) forget(id api.AgentID) error {
	e := h.entry(id)
	e.write.Lock()
	defer e.write.Unlock()
	_ = os.RemoveAll(h.folder(id)) // first, so that no spare outlives the record
	if err := h.store.remove(id); err != nil {
		return err
	}
	r := *e.record.Swap(nil)
	h.announce(Change{Old: r, New: r, Removed: true})
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.agents, id)
	return nil
}
