package agent

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"hesper/node/api"
	"hesper/pty/keeper"
)

const (
	// revivalsAtOnce keeps thirty CLIs from starting in the same second.
	revivalsAtOnce = 3
	revivalTakes   = 20 * time.Second
	revivalSignal  = "waiting to resume"
)

// Recover brings every record up to date with its keeper.
func (h *Host) Recover() {
	var g errgroup.Group
	g.SetLimit(8)
	for _, r := range h.List() {
		g.Go(func() error { return h.inTurn(h.life, r.ID, h.recover) })
	}
	if err := g.Wait(); err != nil {
		slog.Warn("cannot recover an agent", "err", err)
	}
}

func (h *Host) recover(_ context.Context, r Record) error {
	client, err := keeper.Dial(h.RunDir(r))
	if !errors.Is(err, keeper.ErrGone) { // it lives, whether or not it answers
		if err == nil {
			r.PID = client.PID()
		}
		if err := h.follow(r.ID, r.PID, true); err != nil {
			h.loseTrack(r.ID, err)
		}
		return nil
	}
	if !r.Live() && !r.shouldRun() {
		return nil
	}
	if h.follow(r.ID, 0, true) != nil { // its run left no journal
		h.observe(r.ID, func(r *Record) {
			if r.rest("reboot"); r.shouldRun() {
				r.awaitRevival()
			}
		})
	}
	return nil
}

func (r *Record) awaitRevival() {
	r.rest("")
	r.enter(api.Starting, revivalSignal)
}

func (r Record) awaitsRevival() bool { return r.shouldRun() && r.Signal == revivalSignal }

// Revive finishes what a crash or a reboot cut short: it resumes the agents
// that should run, a few at a time, and ends those that should not.
func (h *Host) Revive(ctx context.Context) error {
	slots := make(chan struct{}, revivalsAtOnce)
	for _, r := range h.List() {
		switch {
		case r.awaitsRevival():
			h.tasks.Go(func() { h.revive(ctx, r, slots) })
		case !r.shouldRun() && h.Run(r.ID) != nil:
			h.tasks.Go(func() {
				_ = h.inTurn(ctx, r.ID, func(ctx context.Context, r Record) error { return h.converge(ctx, r.ID, stopGrace) })
			})
		}
	}
	return nil
}

func (h *Host) revive(ctx context.Context, r Record, slots chan struct{}) {
	held := h.holdRevival(ctx, r)
	slots <- struct{}{}
	defer func() { <-slots }()
	err := h.inTurn(ctx, r.ID, func(ctx context.Context, r Record) error {
		switch {
		case !r.awaitsRevival():
			return nil
		case held != nil:
			return h.Update(r.ID, func(r *Record) {
				r.Want = Stopped
				r.rest("reboot")
				r.fail("It was not resumed after the reboot", held.Error())
			})
		}
		return h.converge(ctx, r.ID, stopGrace)
	})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, revivalTakes)
		defer cancel()
		_, _ = h.Await(ctx, r.ID, func(r Record) bool { return r.State != api.Starting })
	}
}

func (h *Host) holdRevival(ctx context.Context, r Record) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h.tasks.Go(func() {
		defer cancel()
		_, _ = h.Await(ctx, r.ID, func(r Record) bool { return !r.awaitsRevival() })
	})
	for _, hook := range h.BeforeRevive {
		if err := hook(ctx, r); err != nil {
			return err
		}
	}
	return nil
}
