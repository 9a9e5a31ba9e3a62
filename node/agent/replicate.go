package agent

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/desk"
	"hesper/node/event"
)

const (
	// agentsDoc maps each of a machine's agents and notices to its listing.
	agentsDoc = "agents"
	// seenDoc maps agents to the last turn that was seen at a machine.
	seenDoc = "seen"
	// nameKey begins the desk's keys agent/ID/name and agent/ID/ownName.
	nameKey = "agent/"

	maxDetail  = 1024
	maxChoices = 16
)

// Replicator keeps the roster and the documents in step.
type Replicator struct {
	roster *Roster
	docs   *crdt.Store
	writes event.Queue[write]
	stops  []func()
}

type write struct {
	doc   crdt.Doc
	key   string
	value any
}

// Replicate lists the host's agents in the roster and the documents, and the
// other machines' in the roster.
func Replicate(host *Host, roster *Roster, docs *crdt.Store) (*Replicator, error) {
	p := &Replicator{roster: roster, docs: docs}
	published, err := docs.List(p.own(agentsDoc), "")
	if err != nil {
		return nil, err
	}
	for id := range published { // a later write of the same key replaces this
		p.writes.Push(write{p.own(agentsDoc), id, nil})
	}
	for _, r := range host.List() {
		p.hostChanged(Change{New: r})
	}
	p.stops = append(p.stops, host.Changed.Subscribe(p.hostChanged), roster.Changed.Subscribe(p.rosterChanged))
	for name, read := range map[string]func(crdt.Doc, string, json.RawMessage){
		agentsDoc: p.readListing, seenDoc: p.readSeen, desk.Document.Name: p.readName,
	} {
		stop, err := docs.Follow(name, func(e crdt.Event) {
			for key, raw := range e.Values {
				if e.Doc.Name == name {
					read(e.Doc, key, raw)
				}
			}
		})
		if err != nil {
			_ = p.Close()
			return nil, err
		}
		p.stops = append(p.stops, stop)
	}
	return p, nil
}

// Close stops the following.
func (p *Replicator) Close() error {
	for _, stop := range p.stops {
		stop()
	}
	return nil
}

func (p *Replicator) own(name string) crdt.Doc { return crdt.Owned(p.docs.Self(), name) }

func (p *Replicator) hostChanged(c Change) {
	switch {
	case c.Removed:
		p.list(c.New.ID, nil)
		if !c.New.Suspended { // its names go with it in a move
			p.writes.Push(write{desk.Document, nameKey + string(c.New.ID) + "/name", nil})
			p.writes.Push(write{desk.Document, nameKey + string(c.New.ID) + "/ownName", nil})
		}
	case c.Old.ID == "" || c.Old.Rev != c.New.Rev:
		p.list(c.New.ID, &listing{Agent: c.New.Agent, Rev: c.New.Rev, AutoName: c.New.AutoName})
	}
}

// list publishes one of this machine's agents or notices; nil withdraws it.
func (p *Replicator) list(id api.AgentID, l *listing) {
	w := write{doc: p.own(agentsDoc), key: string(id)}
	if l != nil {
		l.Attention = brief(l.Attention)
		w.value = *l
	}
	p.roster.put(p.roster.self, id, l)
	p.writes.Push(w)
}

// ListNotice is [Notices.List].
func (p *Replicator) ListNotice(id api.AgentID, notice *api.Agent) {
	if notice == nil {
		p.list(id, nil)
		return
	}
	p.list(id, &listing{Agent: *notice, AutoName: notice.Name})
}

// brief cuts a request to what every member may see.
func brief(whole *api.Attention) *api.Attention {
	if whole == nil {
		return nil
	}
	a := *whole
	a.Title, a.Detail, a.Always = api.Line(a.Title, 200), api.Clip(a.Detail, maxDetail), api.Clip(a.Always, maxDetail)
	a.Choices = []string{}
	for _, choice := range whole.Choices[:min(maxChoices, len(whole.Choices))] {
		a.Choices = append(a.Choices, api.Clip(choice, 200))
	}
	a.Clipped = a.Clipped || a.Detail != whole.Detail || a.Always != whole.Always || !slices.Equal(a.Choices, whole.Choices)
	return &a
}

func (p *Replicator) rosterChanged(e api.AgentEvent) {
	if e.Type == "removed" && e.Agent.Turns > 0 && e.Agent.State != api.Moving {
		p.writes.Push(write{p.own(seenDoc), string(e.Agent.ID), nil})
	}
}

func (p *Replicator) readListing(doc crdt.Doc, id string, raw json.RawMessage) {
	if doc.Owner == p.docs.Self() || doc != crdt.Owned(doc.Owner, agentsDoc) || !validID.MatchString(id) {
		return
	}
	var l *listing
	if json.Unmarshal(raw, &l) != nil || l == nil {
		l = nil
	} else {
		l.Attention, l.Summary = brief(l.Attention), api.Clip(l.Summary, maxSummary)
	}
	p.roster.put(api.MachineID(doc.Owner), api.AgentID(id), l)
}

func (p *Replicator) readSeen(doc crdt.Doc, id string, raw json.RawMessage) {
	var turns int
	_ = json.Unmarshal(raw, &turns) // a removed mark is 0
	p.noteSeen(api.MachineID(doc.Owner), api.AgentID(id), turns)
}

func (p *Replicator) noteSeen(at api.MachineID, id api.AgentID, turns int) {
	p.roster.mark(id, func(m *marks) {
		if m.seen == nil {
			m.seen = map[api.MachineID]int{}
		}
		if m.seen[at] = max(turns, m.seen[at]); turns == 0 {
			delete(m.seen, at)
		}
	})
}

func (p *Replicator) readName(doc crdt.Doc, key string, _ json.RawMessage) {
	rest, isName := strings.CutPrefix(key, nameKey)
	id, field, _ := strings.Cut(rest, "/")
	if !isName || doc != desk.Document {
		return
	}
	p.roster.mark(api.AgentID(id), func(m *marks) {
		var name *string
		_, _ = p.docs.Get(doc, key, &name) // not the event's value, which a rename here may have overtaken
		switch field {
		case "name":
			m.given = name
		case "ownName":
			m.own = name
		}
	})
}

// MarkSeen marks an agent's finished turns as read.
func (p *Replicator) MarkSeen(id api.AgentID) {
	if a, ok := p.roster.Get(id); ok && a.Unread {
		p.noteSeen(p.roster.self, id, a.Turns)
		p.writes.Push(write{p.own(seenDoc), string(id), a.Turns})
	}
}

// rename sets the name that a person gave, or the agent's own.
func (p *Replicator) rename(id api.AgentID, name string, byAgent bool) error {
	key := nameKey + string(id) + "/name"
	if byAgent {
		key = nameKey + string(id) + "/ownName"
	}
	defer p.readName(desk.Document, key, nil)
	return p.docs.Set(desk.Document, key, name)
}

// Run writes to the documents until ctx ends. Changes that come while one is
// being written go together into the next.
func (p *Replicator) Run(ctx context.Context) error {
	due := map[crdt.Doc]map[string]any{}
	for running := true; running; running = ctx.Err() == nil {
		wait, cancel := ctx, func() {}
		if len(due) > 0 { // a write failed; the disk may have room again soon
			wait, cancel = context.WithTimeout(ctx, 2*time.Second)
		}
		writes, _ := p.writes.Take(wait)
		cancel()
		for _, w := range writes {
			if due[w.doc] == nil {
				due[w.doc] = map[string]any{}
			}
			due[w.doc][w.key] = w.value
		}
		for doc, values := range due {
			if err := p.docs.Update(doc, values); err != nil {
				slog.Warn("cannot publish agents", "document", doc.Name, "err", err)
			} else {
				delete(due, doc)
			}
		}
	}
	return nil
}
