package outbox

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"hesper/node/api"
)

const exportVersion = 1

type export struct {
	Version int      `json:"version"`
	Entries []*entry `json:"entries"`
}

// Export returns an agent's queue with its recent keys, for a move. The agent
// must be suspended, so that nothing is added or delivered afterwards.
func (b *Box) Export(id api.AgentID) (json.RawMessage, error) {
	// The end of the process settles what was being typed, a moment later.
	for {
		changed := b.Changed.Next()
		b.mu.Lock()
		q := b.queue(id)
		if !q.serving || len(q.waiting) == 0 || q.waiting[0].Run == "" || b.agents.Run(id) != nil {
			defer b.mu.Unlock()
			return api.Marshal(export{exportVersion, slices.Concat(q.ended, q.waiting)})
		}
		b.mu.Unlock()
		select {
		case <-changed:
		case <-b.life.Done():
			return nil, b.life.Err()
		}
	}
}

// Import durably replaces an agent's queue with an exported one. Call it once
// the host has adopted the agent, and before it resumes. The files attached to
// it are in the folder attachments now.
func (b *Box) Import(id api.AgentID, data json.RawMessage, attachments string) error {
	var in export
	if err := json.Unmarshal(data, &in); err != nil || slices.Contains(in.Entries, nil) {
		return api.Errorf(api.Usage, "the agent's messages are damaged")
	}
	if in.Version > exportVersion {
		return api.Errorf(api.Usage, "the agent's messages are of version %d and need a newer hesperd", in.Version)
	}
	for _, e := range in.Entries {
		if filepath.IsLocal(e.File) {
			e.Text = pasted(filepath.Join(attachments, e.File))
		}
	}
	if err := b.replace(id, in.Entries); err != nil {
		return err
	}
	b.count(id)
	return b.store.sync()
}

// Forget drops the queue of an agent that no longer lives here. It does not
// call the host, so the host's subscribers may call it.
func (b *Box) Forget(id api.AgentID, moved bool) error {
	defer b.Changed.Raise()
	b.mu.Lock()
	for _, e := range b.queue(id).waiting {
		if moved && e.watchers > 0 {
			b.left[e.ID] = true
		}
	}
	b.mu.Unlock()
	return b.replace(id, nil)
}

func (b *Box) replace(id api.AgentID, entries []*entry) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.queue(id)
	if err := b.store.change(id, entries, slices.Concat(old.ended, old.waiting)); err != nil {
		return err
	}
	for _, e := range old.waiting {
		e.State = api.SendCancelled
	}
	if old.waiting = nil; old.retry != nil {
		old.retry()
	}
	delete(b.queues, id)
	for _, e := range entries {
		b.queue(id).add(e)
	}
	if len(entries) > 0 {
		b.serve(id, b.queues[id])
	}
	return nil
}
