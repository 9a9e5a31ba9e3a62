package tree

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"hesper/crdt"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
)

// logDocs begins the name of a machine's document for a month. Its keys are
// event/ROOT/SERIAL, and root/AGENT for finding the tree of an agent that is gone.
const logDocs = "tree/"

// Log records what happens in trees, for the whole pool.
type Log struct {
	docs    *crdt.Store
	roster  *agent.Roster
	pending event.Queue[logged]
}

type logged struct {
	root api.AgentID
	api.TreeEvent
}

func (l *Log) add(root api.AgentID, e api.TreeEvent) {
	e.Time = time.Now()
	l.pending.Push(logged{root, e})
}

func (l *Log) noteSpawn(c agent.Change) {
	if r := c.New; c.Old.ID == "" && r.Parent != "" && !r.Suspended {
		l.add(rootOf(r.Agent), api.TreeEvent{Type: "spawn", From: r.Parent, To: r.ID, Note: strings.TrimSpace(fmt.Sprint(r.Name, " ", r.Profile, " ", r.Role))})
	}
}

func (l *Log) run(ctx context.Context) {
	for {
		events, err := l.pending.Take(ctx)
		if err != nil {
			return
		}
		writes := map[string]any{}
		for i, e := range events {
			if writes[fmt.Sprintf("event/%s/%d-%d", e.root, e.Time.UnixNano(), i)] = e.TreeEvent; e.Type == "spawn" {
				writes["root/"+string(e.To)] = e.root
			}
		}
		if err := l.docs.Update(crdt.Owned(l.docs.Self(), logDocs+time.Now().UTC().Format("2006-01")), writes); err != nil {
			slog.Warn("cannot record a tree's events", "err", err)
		}
	}
}

func (l *Log) list(ctx context.Context, ref api.TreeRef) ([]api.TreeEvent, error) {
	id, _, missing := l.roster.Locate(ref.Agent, api.CallerOf(ctx).Agent)
	if api.CodeOf(missing) == api.NotFound {
		id = api.AgentID(ref.Agent)
	} else if missing != nil {
		return nil, missing
	}
	root, docs := id, l.docs.Docs(logDocs)
	for _, doc := range docs {
		_, _ = l.docs.Get(doc, "root/"+string(id), &root)
	}
	events := []api.TreeEvent{}
	for _, doc := range docs {
		values, err := l.docs.List(doc, "event/"+string(root)+"/")
		if err != nil {
			return nil, err
		}
		for _, raw := range values {
			if e := (api.TreeEvent{}); json.Unmarshal(raw, &e) == nil {
				events = append(events, e)
			}
		}
	}
	if len(events) == 0 && missing != nil {
		return nil, missing
	}
	slices.SortFunc(events, func(a, b api.TreeEvent) int { return a.Time.Compare(b.Time) })
	return events, nil
}
