package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/pty/keeper"
)

// MaxLive is the most agents with a process on one machine.
const MaxLive = 256

// launch gives an agent a new process. The turn is held, and it has none.
func (h *Host) launch(ctx context.Context, id api.AgentID) error {
	r, _ := h.Get(id)
	if r.Run > 0 && len(r.Recipe.Argv) > 0 {
		h.expect(r.Recipe.Argv[0])
	}
	d, launch, err := h.plan(ctx, &r)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(launch.RunDir); err != nil { // left by a start that was never recorded
		return err
	}
	cmd, err := driver.Prepare(d, launch)
	if err != nil {
		return err
	}
	err = h.Update(id, func(now *Record) {
		now.Run, now.Launched, now.TurnsBefore = r.Run, time.Now(), now.Turns
		now.Task, now.Session, now.Attention, now.Exit = r.Task, launch.Conversation, nil, nil
		if !now.Fork && cmd.Conversation != "" {
			now.Session = cmd.Conversation
		}
		now.enter(api.Starting, "launch")
	})
	if err != nil {
		return err
	}
	spec := keeper.Spec{Argv: cmd.Argv, Env: cmd.Env, Dir: r.Dir, Cols: r.Cols, Rows: r.Rows}
	if r.Recorded {
		spec.Record = h.Recordings(id)
	}
	h.launching.RLock()
	defer h.launching.RUnlock()
	pid, err := keeper.Start(launch.Keeper, launch.RunDir, spec)
	if err != nil {
		return fmt.Errorf("start %s: %w", cmd.Argv[0], err)
	}
	h.tasks.Go(func() { h.sweep(id, launch.RunDir) })
	return h.follow(id, pid, false)
}

// plan works out the next process of r, and updates r to match.
func (h *Host) plan(ctx context.Context, r *Record) (driver.Driver, driver.Launch, error) {
	if info, err := os.Stat(r.Dir); err != nil || !info.IsDir() {
		return nil, driver.Launch{}, api.Errorf(api.NotFound, "the agent's folder %s is gone", r.Dir)
	}
	if err := h.checkRoom(r.ID); err != nil {
		return nil, driver.Launch{}, err
	}
	d, place, err := h.Place(ctx, r.Recipe, r.Dir)
	if err != nil {
		return nil, driver.Launch{}, err
	}
	conversation, err := resumable(ctx, d, place, r)
	if err != nil {
		return nil, driver.Launch{}, err
	}
	r.Run++
	place.Env = append(place.Env, "HESPER_AGENT_ID="+string(r.ID))
	launch := driver.Launch{
		Place: place, RunDir: h.RunDir(*r), Keeper: h.paths.Program("hesper-keeper"),
		Task: r.Task, Note: r.Note, Conversation: conversation, Fork: r.Fork && conversation != "",
		SystemPrompt: r.SystemPrompt, OverridePrompt: r.OverridePrompt, Model: r.Model,
	}
	for _, hook := range h.BeforeLaunch {
		if err := hook(ctx, *r, &launch); err != nil {
			return nil, launch, err
		}
	}
	return d, launch, nil
}

// resumable returns the conversation to continue, or "" for a new one.
func resumable(ctx context.Context, d driver.Driver, place driver.Place, r *Record) (string, error) {
	if r.Session == "" {
		return "", nil
	}
	exists, err := d.Exists(ctx, place, r.Session)
	switch {
	case err != nil:
		return "", fmt.Errorf("look for conversation %s: %w", r.Session, err)
	case !exists && r.Used:
		return "", api.Errorf(api.NotFound, "%s no longer has the conversation %s", r.Kind, r.Session).
			WithHint("`hesperctl history search` may have a copy; the agent's folder is untouched")
	case !exists:
		return "", nil
	case !r.Used:
		r.Task = "" // only the task can have made it, though no signal of that was kept
	}
	return r.Session, nil
}

// checkRoom counts the agents that are starting too, so that it holds for
// concurrent starts.
func (h *Host) checkRoom(except api.AgentID) error {
	live := 0
	h.mu.Lock()
	for id, e := range h.agents {
		if r := e.record.Load(); id != except && r != nil && (r.Live() || r.State == api.Starting) {
			live++
		}
	}
	h.mu.Unlock()
	if live >= MaxLive {
		return api.Errorf(api.Busy, "this machine is at its limit of %d live agents", MaxLive).
			WithHint("`hesperctl tidy` closes the finished ones")
	}
	return nil
}

// sweep removes the folders of the runs before keep.
func (h *Host) sweep(id api.AgentID, keep string) {
	_ = h.inTurn(h.life, id, func(_ context.Context, r Record) error {
		runs, _ := filepath.Glob(filepath.Join(h.folder(id), "[0-9]*"))
		for _, run := range runs {
			if run != keep && run != h.RunDir(r) {
				_ = os.RemoveAll(run)
			}
		}
		return nil
	})
}

// relaunch is launch for an agent that exists, where a failure also goes to
// the queue.
func (h *Host) relaunch(ctx context.Context, id api.AgentID) error {
	err := h.launch(ctx, id)
	if err != nil && !errors.Is(err, context.Canceled) {
		h.observe(id, func(r *Record) {
			r.Want = Stopped
			r.rest("launch")
			r.fail("It could not be resumed", err.Error())
		})
	}
	return err
}
