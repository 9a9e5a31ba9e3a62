package move

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/workspace"
)

const (
	keptFor = 14 * 24 * time.Hour
	// Timers stop while a laptop sleeps, so they are far shorter than keptFor.
	pruneEvery = 6 * time.Hour
)

func (m *Mover) housekeep(ctx context.Context) {
	for {
		before := time.Now().Add(-keptFor)
		warn("prune checkpoints", "", errors.Join(m.standby.prune(ctx, before), m.pruneCheckpoints(ctx, before), m.pruneMirrors(before)))
		if !event.Pause(ctx, pruneEvery) {
			return
		}
	}
}

func (m *Mover) pruneCheckpoints(ctx context.Context, before time.Time) error {
	entries, err := m.Checkpoints.newestFirst("")
	if err != nil {
		return err
	}
	inUse := func(id api.AgentID) bool {
		_, here := m.Host.Get(id)
		_, standing, _ := m.standby.copies.get(string(id))
		return here || standing
	}
	for repo, group := range expired(ctx, entries, before, inUse) {
		err = errors.Join(err, m.Checkpoints.drop(ctx, repo, group))
	}
	return err
}

func (c *Checkpoints) drop(ctx context.Context, repo workspace.Repo, entries []entry) (err error) {
	var labels []string
	for _, e := range entries {
		if e.Reason == atStart {
			labels = append(labels, workspace.AcceptedLabel(e.Agent), workspace.ReviewLabel(e.Agent))
		}
		labels = append(labels, probeLabel(e.Agent), e.Label)
	}
	// Where the repository is gone there is nothing to free.
	if _, missing := os.Stat(repo.CommonDir); missing == nil {
		if err := errors.Join(repo.Surviving().Drop(ctx, labels...), repo.Compact(ctx)); err != nil {
			return err
		}
	}
	for _, e := range entries {
		err = errors.Join(err, c.ledger.delete(e.Label))
		if left, _, _ := c.folders.get(string(e.Agent)); left.Checkpoint == e.Commit {
			err = errors.Join(err, c.folders.delete(string(e.Agent)))
		}
	}
	return err
}

// dropIdle frees the checkpoints of each forgotten agent at once if it changed
// nothing, and they hold nothing that is not committed.
func (c *Checkpoints) dropIdle(ctx context.Context) {
	var lastKept string
	for {
		ids, err := c.forgotten.Take(ctx)
		if err != nil {
			return
		}
		// Agents of one folder often have the same commits, and then the same fate.
		alike := map[string][][]entry{}
		for _, id := range ids {
			entries, err := c.newestFirst(id)
			warn("list checkpoints", id, err)
			if err != nil || len(entries) == 0 || len(entries) > 3 || slices.ContainsFunc(entries, func(e entry) bool { return e.Reason == onRequest }) {
				continue
			}
			key := entries[0].Repo.Root + "\x00" + entries[0].Repo.CommonDir
			for _, e := range entries {
				key += "\x00" + e.Commit
			}
			if key != lastKept {
				alike[key] = append(alike[key], entries)
			}
		}
		for key, agents := range alike {
			// Its worktree may be in the middle of being removed.
			store := agents[0][0].Repo.Store()
			idle, err := unchanged(ctx, store, agents[0])
			if idle {
				err = c.drop(ctx, store, slices.Concat(agents...))
			} else {
				lastKept = key
			}
			warn("drop checkpoints", agents[0][0].Agent, err)
		}
	}
}

// unchanged reports whether entries all hold one state, which is committed.
func unchanged(ctx context.Context, store workspace.Repo, entries []entry) (bool, error) {
	var first workspace.Checkpoint
	for _, e := range entries {
		if e.Commit == first.ID {
			continue
		}
		state, err := store.Load(ctx, e.Commit)
		if err != nil || first.ID != "" && !state.Same(first) {
			return false, nil // one that is in another repository is pruned in time
		}
		first = state
	}
	return store.Committed(ctx, first)
}

// expired picks, from entries that are listed newest first, those that may go.
// An agent in use keeps its first and its last checkpoint. Any other keeps its
// last for as long as no branch has that work, unless it took the work elsewhere.
func expired(ctx context.Context, entries []entry, before time.Time, inUse func(api.AgentID) bool) map[workspace.Repo][]entry {
	old := map[workspace.Repo][]entry{}
	seen := map[api.AgentID]bool{}
	for _, e := range entries {
		last := !seen[e.Agent]
		seen[e.Agent] = true
		switch {
		case e.Taken.After(before):
		case (last || e.Reason == atStart) && inUse(e.Agent):
		case last && e.Reason != forMove && e.Reason != forStandby && e.Reason != atStart && onlyCopy(ctx, e):
		default:
			old[e.Repo] = append(old[e.Repo], e)
		}
	}
	return old
}

func onlyCopy(ctx context.Context, e entry) bool {
	repo := e.Repo.Surviving()
	state, err := repo.Load(ctx, e.Commit)
	if err != nil {
		return !errors.Is(err, workspace.ErrNoCheckpoint)
	}
	committed, _ := repo.Committed(ctx, state)
	return !committed
}

// pruneMirrors removes old copies of conversations, and what a crash left.
func (m *Mover) pruneMirrors(before time.Time) error {
	copies, err := m.standby.copies.list("")
	if err != nil {
		return err
	}
	arrivals, err := m.target.stored.list("")
	if err != nil {
		return err
	}
	found, _ := os.ReadDir(m.path("conversations")) // it is made on first use
	for _, file := range found {
		path := m.path("conversations", file.Name())
		needed := slices.ContainsFunc(slices.Concat(copies, arrivals), func(a arrival) bool { return string(a.Mirror) == path })
		if info, gone := file.Info(); gone == nil && !needed && info.ModTime().Before(before) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
