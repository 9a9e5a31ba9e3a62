package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hesper/node/api"
	"hesper/pty/keeper"
)

const stopGrace = 6 * time.Second

// converge starts or ends an agent's process to match its record. The turn is held.
func (h *Host) converge(ctx context.Context, id api.AgentID, grace time.Duration) error {
	r, _ := h.Get(id)
	p := h.entry(id).process.Load()
	client, err := keeper.Dial(h.RunDir(r))
	alive := err == nil
	if !alive && !errors.Is(err, keeper.ErrGone) { // silence is no proof that it has ended
		return api.Errorf(api.Unavailable, "the keeper of %s does not answer: %w", id, err)
	}
	if r.shouldRun() && alive && p != nil {
		return nil
	}
	if alive {
		h.noteSize(ctx, r)
		if err := client.Stop(ctx, grace); err != nil && !errors.Is(err, keeper.ErrGone) {
			return fmt.Errorf("stop %s: %w", id, err)
		}
	}
	if h.entry(id).keeper.Store(0); p != nil {
		select {
		case <-p.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if r.shouldRun() {
		return h.relaunch(ctx, id)
	}
	return h.Update(id, func(r *Record) { r.rest("asked for") })
}

// noteSize lets the next process start at the size that viewers gave this one.
func (h *Host) noteSize(ctx context.Context, r Record) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if screen, err := keeper.ReadScreen(ctx, h.RunDir(r), 0); err == nil {
		h.observe(r.ID, func(r *Record) { r.Cols, r.Rows = screen.Size() })
	}
}

// want records a change of what is wanted, then makes it so. The turn is held.
func (h *Host) want(ctx context.Context, id api.AgentID, grace time.Duration, change func(*Record)) error {
	if err := h.Update(id, change); err != nil {
		// A full disk must not keep a person from ending what is filling it.
		r, _ := h.Get(id)
		r = r.clone()
		if change(&r); r.Want != Stopped {
			return err
		}
		h.observe(id, change)
	}
	return h.converge(ctx, id, grace)
}

// steer is inTurn for what cannot be done to an agent that is moving.
func (h *Host) steer(ctx context.Context, id api.AgentID, do func(context.Context, Record) error) error {
	return h.inTurn(ctx, id, func(ctx context.Context, r Record) error {
		if r.Suspended {
			return api.Errorf(api.Busy, "%s is moving to another machine", id)
		}
		return do(ctx, r)
	})
}

// Stop ends an agent's process gently.
func (h *Host) Stop(ctx context.Context, id api.AgentID) error { return h.stop(ctx, id, stopGrace) }

// Kill ends an agent's process at once.
func (h *Host) Kill(ctx context.Context, id api.AgentID) error { return h.stop(ctx, id, 0) }

func (h *Host) stop(ctx context.Context, id api.AgentID, grace time.Duration) error {
	return h.steer(ctx, id, func(ctx context.Context, _ Record) error {
		return h.want(ctx, id, grace, func(r *Record) { r.Want = Stopped })
	})
}

// Sleep ends the process of an agent that is doing nothing.
func (h *Host) Sleep(ctx context.Context, id api.AgentID) error {
	return h.steer(ctx, id, func(ctx context.Context, r Record) error {
		switch {
		case r.Kind == api.Shell:
			return api.Errorf(api.Usage, "a shell has no conversation to wake up in").WithHint("`hesperctl stop %s` ends it", id)
		case r.Closed:
			return api.Errorf(api.Usage, "%s is closed", id)
		}
		if loss := h.Loss(ctx, r); loss != "" {
			return api.Errorf(api.Busy, "%s cannot sleep: %s", id, loss)
		}
		return h.want(ctx, id, stopGrace, func(r *Record) { r.Want = Sleeping })
	})
}

// Loss says what ending an agent's process now would lose, or returns "".
func (h *Host) Loss(ctx context.Context, r Record) string {
	run := h.Run(r.ID)
	switch {
	case r.Sends > 0:
		return "messages are waiting to be delivered"
	case run == nil:
		return ""
	case r.State == api.Working, r.State == api.Approval, r.Task != "", r.State == api.Question && run.Status().Started:
		return "it is in the middle of its work"
	case r.Jobs > 0:
		return "it has background work running"
	case run.Drafted(ctx):
		return "there is a draft in its prompt"
	}
	return ""
}

// Wake resumes an agent that is asleep, and leaves any other as it is.
func (h *Host) Wake(ctx context.Context, id api.AgentID) error {
	return h.inTurn(ctx, id, func(ctx context.Context, r Record) error {
		if r.State != api.Asleep {
			return nil
		}
		return h.want(ctx, id, 0, func(r *Record) { r.Want = Running })
	})
}

// Resume gives an agent a process if it has none. One that was stopped takes
// up any change to its profile.
func (h *Host) Resume(ctx context.Context, id api.AgentID) error {
	return h.steer(ctx, id, func(ctx context.Context, r Record) error {
		profile, err := h.settings.Profile(r.Profile)
		renew := err == nil && profile.Kind == r.Kind && r.State == api.Exited
		if renew && r.Used { // not at the price of the conversation
			d, place, err := h.Place(ctx, profile, r.Dir)
			if renew = err == nil; renew {
				renew, _ = d.Exists(ctx, place, r.Session)
			}
		}
		return h.want(ctx, id, 0, func(r *Record) {
			if r.Want, r.Closed = Running, false; renew {
				r.Follow(profile)
			}
		})
	})
}
