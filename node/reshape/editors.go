package reshape

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
)

const (
	editorLabel = "wall.editor"
	saveSettles = 5 * time.Millisecond
)

const briefing = `This repository is the source of Hesper's wall, which the person has open: Preact and strict TypeScript, bundled from main.tsx. ` +
	`Each save shows in their window as a preview; they keep or undo it. To add a view, read surfaces/surface.ts. api.d.ts lists what the daemon offers. ` +
	`Import only files here and the libraries that they already import; there is no network and no npm. Use your file tools, not the shell, and do not commit. ` +
	`Each write below trusted/ or static/, or to main.tsx, needs the person's approval. A build error comes back to you as a message. ` +
	`Check your work with the hesper_wall tools, and end with one sentence on what changed.`

// IsEditor reports whether an agent was started to edit the wall.
func IsEditor(a api.Agent) bool { return a.Labels[editorLabel] != "" }

func atWork(r agent.Record) bool {
	return IsEditor(r.Agent) && (r.State == api.Working || r.State == api.Approval || r.State == api.Question && r.Task == "")
}

func (w *Wall) editing() (ids []api.AgentID) {
	for _, r := range w.Starter.Host.List() {
		if atWork(r) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func (w *Wall) serve() {
	r, host := w.Router, w.Starter.Host
	api.WallEdit.Handle(r, w.edit)
	api.WallGuard.Handle(r, w.guard)
	api.WallChanges.Handle(r, func(context.Context, api.None) (api.WallEdits, error) { return w.state(), nil })
	api.WallWatch.Handle(r, func(ctx context.Context, _ api.None, emit func(api.WallEdits) error) error {
		return w.changed.Until(ctx, func() (bool, error) { return false, emit(w.state()) })
	})
	api.WallKeep.Handle(r, func(ctx context.Context, p api.KeepWall) (api.WallEdits, error) {
		return w.do(ctx, func(ctx context.Context) error { return w.keep(ctx, p.Version) })
	})
	api.WallUndo.Handle(r, func(ctx context.Context, p api.UndoWall) (api.WallEdits, error) {
		return w.do(ctx, func(ctx context.Context) error { return w.undo(ctx, p.Change) })
	})
	api.WallReset.Handle(r, func(ctx context.Context, _ api.None) (api.WallEdits, error) { return w.do(ctx, w.reset) })

	w.Starter.BeforeStart = append(w.Starter.BeforeStart, func(_ context.Context, _ agent.Spec, r *agent.Record) error {
		if IsEditor(r.Agent) && (r.Unattended || r.Kind == api.ACP) {
			return api.Errorf(api.Forbidden, "the wall is edited by Claude Code, Codex or OpenCode, with a profile that prompts")
		}
		return nil
	})
	host.BeforeLaunch = append(host.BeforeLaunch, func(_ context.Context, r agent.Record, l *driver.Launch) error {
		if !IsEditor(r.Agent) {
			return nil
		}
		l.Hooks = append(l.Hooks, driver.Hook{Event: "PreToolUse", Argv: []string{w.Paths.Program("hesperctl"), "wall", "guard", string(r.Kind)}})
		if r.Kind == api.Codex { // or its shell would write here unasked
			l.Argv, _ = driver.CutFlag(l.Argv, "--sandbox", "-s")
			l.Argv = append(l.Argv, "--sandbox", "read-only")
		}
		return nil
	})
	host.Changed.Subscribe(func(c agent.Change) {
		if ended := atWork(c.Old) && !atWork(c.New) || IsEditor(c.New.Agent) && c.TurnEnded(); ended || atWork(c.New) && !atWork(c.Old) {
			w.jobs.Push(func(ctx context.Context) { w.editorChanged(ctx, c.New, ended) })
		}
	})
}

func (w *Wall) edit(ctx context.Context, p api.EditWall) (api.Agent, error) {
	if strings.TrimSpace(p.Task) == "" {
		return api.Agent{}, api.Errorf(api.Usage, "say what to change")
	}
	if _, err := w.do(ctx, func(context.Context) error { return nil }); err != nil {
		return api.Agent{}, err
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(p.Task), "\n")
	return w.Starter.Start(ctx, agent.Spec{
		NewAgent: api.NewAgent{Task: p.Task, Kind: p.Kind, Profile: p.Profile, Project: w.dir}, SystemPrompt: briefing,
		Labels: map[string]string{editorLabel: api.Line(subject, 70)},
	})
}

// editorChanged commits a turn that has ended: the agent's own files while others
// are at work, and otherwise all.
func (w *Wall) editorChanged(ctx context.Context, r agent.Record, ended bool) {
	w.work(ctx, func(ctx context.Context) error {
		if !ended {
			return nil
		}
		w.mu.Lock()
		own := w.touched[r.ID]
		delete(w.touched, r.ID)
		shared := len(w.touched) > 0 || len(w.editing()) > 0
		w.mu.Unlock()
		subject := r.Labels[editorLabel]
		if r.Turns > 1 {
			subject = cmp.Or(api.Line(r.Summary, 70), subject)
		}
		if !shared {
			return w.repo.commit(ctx, subject)
		} else if len(own) > 0 {
			return w.repo.commit(ctx, subject, own...)
		}
		return nil
	})
	if problem := w.state().Problem; ended && r.State == api.Done && strings.HasPrefix(problem, "The wall does not build") && len(w.editing()) == 0 {
		src, _ := readFolder(w.dir)
		_ = w.Send(ctx, r.ID, "wall-"+src.version(), problem) // the problem shows on the wall too
	}
}

// tell gives the latest editor a problem with a version, once.
func (w *Wall) tell(ctx context.Context, version, problem string) {
	for _, r := range slices.Backward(w.Starter.Host.List()) {
		if IsEditor(r.Agent) && r.State != api.Exited {
			_ = w.Send(ctx, r.ID, "wall-"+version, problem) // the problem shows on the wall too
			return
		}
	}
}

// Run follows the editors and the working tree until ctx ends.
func (w *Wall) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		jobs, err := w.jobs.Take(ctx)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			running.Go(func() { job(ctx) })
		}
	}
}

// watch rebuilds the preview after each save.
func (w *Wall) watch(ctx context.Context) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return // the end of each turn still rebuilds
	}
	defer watcher.Close()
	for settled := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-watcher.Errors:
		case e := <-watcher.Events:
			if !hidden(filepath.Base(e.Name)) {
				settled.Reset(saveSettles)
			}
		case <-settled.C:
			_ = filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.IsDir() {
					return nil // it has just gone
				} else if hidden(entry.Name()) {
					return fs.SkipDir
				}
				return watcher.Add(path)
			})
			w.turn.Lock()
			w.rebuild()
			w.turn.Unlock()
		}
	}
}
