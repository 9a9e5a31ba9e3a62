package move

import (
	"context"
	"sync"

	"hesper/node/agent"
)

// closings lets the agents that close in one folder at the same time share the
// work of a checkpoint, as those of `tidy` do.
type closings struct {
	turn keyedMutex
	mu   sync.Mutex // guards next
	// next has, for each folder, the checkpoint that has not begun yet.
	next map[string]*sharedCheckpoint
}

// sharedCheckpoint is guarded by its folder's turn.
type sharedCheckpoint struct {
	begun bool
	entry entry // empty unless others may use it
}

// join returns a checkpoint that begins after this call, with its folder's turn.
// The first to have the turn is to take it.
func (c *closings) join(dir string) (shared *sharedCheckpoint, first bool, unlock func()) {
	c.mu.Lock()
	if c.next == nil {
		c.next = map[string]*sharedCheckpoint{}
	}
	if shared = c.next[dir]; shared == nil {
		shared = &sharedCheckpoint{}
		c.next[dir] = shared
	}
	c.mu.Unlock()
	unlock = c.turn.lock(dir)
	if first = !shared.begun; first {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.next, dir)
		shared.begun = true
	}
	return shared, first, unlock
}

// takeLast takes the checkpoint of an agent whose process has ended.
func (c *Checkpoints) takeLast(ctx context.Context, r agent.Record) error {
	defer c.last.Delete(r.ID)
	shared, first, unlock := c.closings.join(r.Dir)
	if first {
		defer unlock()
		e, taken, err := c.automatic(ctx, r, atClose)
		// A label of an inner repository, or of a folder without git, is more than one ref.
		if err == nil && !e.Repo.Plain && len(taken.Nested) == 0 {
			shared.entry = e
		}
		return err
	}
	e := shared.entry
	unlock()
	if e.Commit == "" {
		_, _, err := c.automatic(ctx, r, atClose)
		return err
	}
	e.Agent, e.Label = r.ID, newLabel(r.ID)
	if err := e.Repo.Keep(ctx, e.Commit, e.Label); err != nil {
		return err
	}
	return c.note(&e)
}
