package history

import (
	"slices"
	"sync"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/history/index"
	"hesper/node/pool"
)

// archiveDoc has a key for each archived conversation.
var archiveDoc = crdt.Shared("archive")

// marks is what people have said about conversations. It lives outside the
// index, so it holds through a rebuild.
type marks struct {
	changed event.Signal
	pool    *pool.Pool
	// Statements are keyed by a conversation's id. Beside a deletion, a removal
	// asks for the CLI's own file to go, and removed is the answer.
	deletions, removals, removed pool.Statements[bool]
	stops                        []func()

	mu       sync.RWMutex
	archived map[string]bool
	deleters map[string][]api.MachineID
}

func openMarks(docs *crdt.Store, p *pool.Pool) (*marks, error) {
	m := &marks{
		pool: p, archived: map[string]bool{}, deleters: map[string][]api.MachineID{},
		deletions: pool.StatementsOf[bool](p, "history-delete"),
		removals:  pool.StatementsOf[bool](p, "history-remove"),
		removed:   pool.StatementsOf[bool](p, "history-removed"),
	}
	stop, err := docs.Follow(archiveDoc.Name, func(e crdt.Event) {
		for id, value := range e.Values {
			if e.Doc == archiveDoc {
				m.setArchived(id, value != nil)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	m.stops = []func(){stop, m.deletions.Watch(m.noteDeletion), m.removals.Watch(func(pool.Statement[bool]) { m.changed.Raise() })}
	for _, s := range m.deletions.List("") {
		m.noteDeletion(s)
	}
	return m, nil
}

func (m *marks) stop() {
	for _, stop := range m.stops {
		stop()
	}
}

func (m *marks) setArchived(id string, archived bool) {
	m.mu.Lock()
	m.archived[id] = archived
	m.mu.Unlock()
	m.changed.Raise()
}

func (m *marks) isArchived(id string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.archived[id]
}

func (m *marks) noteDeletion(s pool.Statement[bool]) {
	m.mu.Lock()
	m.deleters[s.Key] = append(m.deleters[s.Key], s.Author)
	m.mu.Unlock()
	m.changed.Raise()
}

// speaksFor reports whether author's word counts for a machine's conversations.
// Any member's does for a machine that has left the pool.
func (m *marks) speaksFor(author, machine api.MachineID) bool {
	self := m.pool.Self()
	return author == machine || author == self || m.pool.Controls(author, machine) || machine != self && !m.pool.Roll().IsMember(machine)
}

// isDeleted reports whether a copy, or the conversation that it is a subagent
// of, was deleted by a machine that had the right.
func (m *marks) isDeleted(c *index.Copy) bool {
	m.mu.RLock()
	deleters := slices.Concat(m.deleters[c.ID], m.deleters[c.SubagentOf])
	m.mu.RUnlock()
	return slices.ContainsFunc(deleters, func(author api.MachineID) bool { return m.speaksFor(author, c.Machine) })
}
