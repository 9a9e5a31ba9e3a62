package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/workspace"
	"hesper/pty/keeper"
)

const (
	maxSummary = 300
	// shutdownTakes is how long after an agent was killed from outside the
	// daemon must live on for that not to have been the machine going down.
	shutdownTakes = time.Minute
)

// followed is a run that the host follows.
type followed struct {
	run   *driver.Run
	ended chan struct{}
}

// Run returns an agent's process, or nil if it has none.
func (h *Host) Run(id api.AgentID) *driver.Run {
	if e := h.entry(id); e != nil {
		if p := e.process.Load(); p != nil {
			return p.run
		}
	}
	return nil
}

// follow tracks an agent's current run, and returns once the record has caught
// up with it. With recovering, an end that it finds happened unobserved.
func (h *Host) follow(id api.AgentID, pid int, recovering bool) error {
	r, _ := h.Get(id)
	e, d := h.entry(id), h.Drivers[r.Kind]
	if pid != 0 {
		e.keeper.Store(int64(keeper.ParentOf(pid)))
	}
	if d == nil {
		return api.Errorf(api.NotFound, "this daemon cannot run %s agents", r.Kind)
	}
	run, err := driver.Open(d, h.RunDir(r))
	if err != nil {
		return err
	}
	p := &followed{run: run, ended: make(chan struct{})}
	e.process.Store(p)
	caughtUp := make(chan error, 1)
	var first sync.Once
	h.tasks.Go(func() {
		defer close(p.ended)
		err := run.Follow(h.life, func(s driver.Status) {
			if s.Exit != nil {
				e.process.CompareAndSwap(p, nil)
				e.keeper.Store(0)
			}
			h.report(id, pid, s, recovering)
			first.Do(func() { recovering = false; caughtUp <- nil })
		})
		e.process.CompareAndSwap(p, nil)
		first.Do(func() { caughtUp <- cmp.Or(err, errors.New("the run gave no status")) })
		if err != nil && h.life.Err() == nil {
			h.loseTrack(id, err)
		}
	})
	return <-caughtUp
}

func (h *Host) loseTrack(id api.AgentID, err error) {
	slog.Error("lost track of an agent", "agent", id, "err", err)
	h.observe(id, func(r *Record) {
		r.enter(api.Errored, "journal")
		r.fail("Hesper cannot follow it", err.Error()+"\nStop it and resume it.")
	})
}

func (h *Host) report(id api.AgentID, pid int, s driver.Status, recovering bool) {
	before, _ := h.Get(id)
	var last string
	if s.Exit != nil && s.Exit.Lost {
		endOrphan(before)
	} else if s.Exit != nil && !s.Exit.Stopped && s.Exit.Code != 0 {
		last = h.lastLines(before)
	}
	h.observe(id, func(r *Record) {
		if r.absorb(s); s.Exit == nil {
			r.PID = pid
			r.show(s)
		} else {
			r.exit(s, recovering, last)
		}
	})
	now, _ := h.Get(id)
	if now.Turns > before.Turns {
		h.tasks.Go(func() { h.noteBranch(now) })
	}
	if now.State == api.Exited && now.shouldRun() {
		time.AfterFunc(shutdownTakes, func() { h.giveUp(now) })
	}
}

// absorb takes in what outlasts the process.
func (r *Record) absorb(s driver.Status) {
	// A fork has no conversation of its own until its first prompt.
	if s.Conversation != "" && s.Conversation != r.Session && (!r.Fork || s.Started) {
		r.Session, r.Used, r.Fork = s.Conversation, r.Fork && r.Used, false
		r.Transcript = ""
	}
	if !r.Fork {
		r.Transcript = cmp.Or(s.Transcript, r.Transcript)
	}
	if s.Started {
		r.Task, r.Note = "", ""
	}
	if turns := r.TurnsBefore + s.Turns; turns > r.Turns {
		r.Turns, r.Used, r.Result = turns, r.Session != "", s.Result
		r.Summary = api.Line(r.Result, maxSummary)
	} else if s.Result != "" && s.Result != r.Result {
		r.Result, r.Summary = s.Result, api.Line(s.Result, maxSummary)
	}
	switch s.State {
	case api.Held:
		r.Limited, r.ResetAt = true, s.ResetAt
	case api.Working, api.Done:
		r.Limited, r.ResetAt = false, time.Time{}
	}
}

func (r *Record) show(s driver.Status) {
	r.Jobs, r.Attention = s.Jobs, s.Attention
	switch {
	case r.Suspended:
		r.rest("")
	case r.Limited && s.State == api.Idle:
		r.enter(api.Held, "usage limit")
	default:
		r.State, r.Signal, r.Since = s.State, s.Signal, s.Since
	}
}

func (r *Record) exit(s driver.Status, unobserved bool, lastLines string) {
	exit := s.Exit
	if !exit.Lost {
		r.Exit = &exit.Code
	}
	// A shell or a launcher reports its child's signal as 128 and the number.
	killed := exit.Lost || slices.Contains([]string{"SIGHUP", "SIGKILL", "SIGTERM"}, exit.Signal) || slices.Contains([]int{129, 137, 143}, exit.Code)
	switch {
	case !r.shouldRun():
		r.rest(s.Signal)
	case killed && unobserved:
		r.awaitRevival()
	case unobserved && r.State == api.Exited: // an earlier daemon dealt with it
	default:
		if !killed {
			r.Want = Stopped
		}
		r.rest(s.Signal)
		if killed || exit.Signal != "" || exit.Code != 0 && r.Kind != api.Shell {
			r.fail(crashTitle(exit), lastLines)
		}
	}
}

func crashTitle(exit *keeper.Exit) string {
	switch {
	case exit.Lost:
		return "It ended with its keeper"
	case exit.Signal != "":
		return "It was ended by " + exit.Signal
	}
	return fmt.Sprintf("It exited with status %d", exit.Code)
}

func (h *Host) lastLines(r Record) string {
	screen, err := h.screen(h.life, r, 0)
	if err != nil {
		return ""
	}
	lines := slices.DeleteFunc(strings.Split(screen, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	return strings.Join(lines[max(0, len(lines)-6):], "\n")
}

func (h *Host) screen(ctx context.Context, r Record, scrollback int) (string, error) {
	screen, err := keeper.ReadScreen(ctx, h.RunDir(r), scrollback)
	if err != nil {
		return "", err
	}
	return strings.Join(append(screen.Scrollback(scrollback), screen.Text()), "\n"), nil
}

// giveUp leaves an agent that was killed from outside stopped at the next boot.
func (h *Host) giveUp(killed Record) {
	_ = h.inTurn(h.life, killed.ID, func(_ context.Context, r Record) error {
		if r.Run == killed.Run && r.State == api.Exited && r.shouldRun() {
			h.observe(r.ID, func(r *Record) { r.Want = Stopped })
		}
		return nil
	})
}

func (h *Host) noteBranch(r Record) {
	if repo, err := workspace.Find(h.life, r.Dir); err == nil {
		h.observe(r.ID, func(now *Record) {
			if now.Dir == r.Dir {
				now.Branch = repo.Branch
			}
		})
	}
}
