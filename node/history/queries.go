package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/history/index"
	"hesper/node/project"
	"hesper/node/settings"
)

const (
	defaultPage = 20
	maxPage     = 500
	// showBudget is about how much text one answer of history.show carries.
	showBudget = 256 << 10
	// minName is the shortest start of an id that names a conversation.
	minName = 4
	// maxDepth bounds the chains in records, which a peer could make endless.
	maxDepth = 32
)

// queries answers the operations that only read.
type queries struct {
	*shared
	own *indexer
}

func (q *queries) register(r *api.Router) {
	api.HistorySearch.Handle(r, q.search)
	api.HistoryShow.Handle(r, q.show)
	api.HistoryBrief.Handle(r, q.brief)
	api.HistoryStats.Handle(r, q.stats)
	api.HistoryTree.Handle(r, q.tree)
	api.HistoryWatch.Handle(r, q.watch)
	api.HistoryReplay.Handle(r, q.replay)
	api.HistoryRecording.Handle(r, q.recording)
}

// copies are all machines' copies of one conversation, the fullest first.
type copies []*index.Copy

func (cs copies) head() *index.Copy { return cs[0] }

// readable is the fullest copy whose text is held, or nil.
func (cs copies) readable() *index.Copy {
	if i := slices.IndexFunc(cs, func(c *index.Copy) bool { return c.Chunks > 0 }); i >= 0 {
		return cs[i]
	}
	return nil
}

// agent is the last agent that any copy knows of.
func (cs copies) agent() (a index.Agent) {
	for _, c := range cs {
		a = cmp.Or(a, c.Agent)
	}
	return a
}

// find resolves what a person typed for a conversation.
func (q *queries) find(ctx context.Context, ref api.ConversationRef) (copies, error) {
	q.own.nudge()
	names := []string{ref.ID}
	if id, _, err := q.Roster.Locate(ref.ID, api.CallerOf(ctx).Agent); err == nil {
		a, _ := q.Roster.Get(id)
		names = append(names, idOf(a.Kind, a.Session), string(id))
	}
	return index.Read(q.index, func(v *index.View) (copies, error) {
		for _, name := range names {
			if len(name) < minName {
				continue
			}
			found, err := v.Named(name)
			if err != nil || len(found) > 0 {
				return q.choose(v, name, found, err)
			}
		}
		return nil, api.Errorf(api.NotFound, "no conversation %.80q", ref.ID).WithHint("`hesperctl history search` lists them")
	})
}

func (q *queries) choose(v *index.View, name string, found []*index.Copy, err error) (copies, error) {
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(found, func(c *index.Copy) bool { return c.ID == name || c.Session == name || string(c.Agent.Node) == name }); i >= 0 {
		return v.Copies(found[i].ID)
	}
	first := cmp.Or(found[0].SubagentOf, found[0].ID)
	for _, c := range found {
		if cmp.Or(c.SubagentOf, c.ID) != first {
			return nil, api.Errorf(api.Ambiguous, "%q could be the conversations %s or %s", name, first, c.ID).WithHint("type more of the id")
		}
	}
	if i := slices.IndexFunc(found, func(c *index.Copy) bool { return c.ID == first }); i < 0 {
		first = found[0].ID
	}
	return v.Copies(first)
}

// occupants maps conversations to the agents that are in them, live ones before others.
func (s *shared) occupants() map[string]api.Agent {
	all := map[string]api.Agent{}
	for _, a := range s.Roster.Select(func(a api.Agent) bool { return a.Kind != api.NoticeKind }) {
		id := idOf(a.Kind, a.Session)
		if index.TerminalOnly(a.Kind) {
			id = idOf(a.Kind, string(a.ID))
		}
		// A fork carries its original's id until its process has made the copy.
		if a.Labels[forkLabel] == id {
			continue
		}
		if earlier, taken := all[id]; !taken || a.Live() && !earlier.Live() {
			all[id] = a
		}
	}
	return all
}

func (s *shared) reachable(id api.MachineID) bool { return id == s.self || s.Pool.Online(id) }

// describe is a conversation as callers see it.
func (s *shared) describe(cs copies, occupants map[string]api.Agent) api.Conversation {
	c, agent := cs.head(), cs.agent()
	out := api.Conversation{
		ID: c.ID, Title: cmp.Or(c.Title, agent.Name, "(no prompt)"), Machine: s.Pool.Name(c.Machine), MachineID: c.Machine, Reachable: s.reachable(c.Machine),
		Kind: c.Kind, Session: c.Session, Project: c.Project, Dir: c.Dir, Branch: c.Branch, Model: c.Model,
		Started: c.Started, Updated: c.Updated, Turns: c.Turns, Tokens: c.Tokens,
		Agent: agent.ID, Parent: agent.Parent, SubagentOf: c.SubagentOf,
		Archived: s.isArchived(c), Private: c.Private, Missing: c.Missing, HasText: cs.readable() != nil,
		Mirrored: c.Mirror != index.Version{} && c.Mirror.Reaches(c.Text),
	}
	if a, occupied := occupants[c.ID]; occupied {
		out.Agent, out.Live = a.ID, a.Live()
	}
	return out
}

func (s *shared) isArchived(c *index.Copy) bool {
	return s.marks.isArchived(c.ID) || s.marks.isArchived(c.SubagentOf)
}

func (q *queries) filter(f api.HistoryFilter) (out index.Filter, err error) {
	out = index.Filter{Project: f.Project, Kind: f.Kind, Since: f.Since, Until: f.Until}
	if project.IsFolder(f.Project) {
		// A project's folder stands for its worktrees and its copies on other machines too.
		out.Project, out.Dir = "", q.Paths.Expand(f.Project)
		if resolved, err := q.Projects.Folder(f.Project); err == nil {
			out.Dir = resolved
		}
		for _, p := range q.Projects.List() {
			if p.Path == out.Dir {
				out.Project = p.Name
			}
		}
	}
	if f.Kind != "" {
		err = settings.CheckKind(f.Kind)
	}
	if f.Machine != "" && err == nil {
		out.Machine, err = q.Pool.Resolve(f.Machine)
	}
	return out, err
}

// pending counts the conversations whose text is on its way into the index.
func (q *queries) pending(v *index.View) (int, error) {
	n := int(q.own.pending.Load())
	for _, m := range q.Pool.Members() {
		if !m.Self && m.Online && q.mayRead(m.ID, q.self) {
			behind, err := v.CountBehind(m.ID)
			if err != nil {
				return 0, err
			}
			n += behind
		}
	}
	return n, nil
}

func (q *queries) search(ctx context.Context, req api.SearchHistory) (api.HistoryPage, error) {
	filter, err := q.filter(req.HistoryFilter)
	if err != nil {
		return api.HistoryPage{}, err
	}
	if req.Limit < 0 || req.Limit > maxPage || req.Offset < 0 {
		return api.HistoryPage{}, api.Errorf(api.Usage, "a page has 1 to %d conversations, and its offset is not negative", maxPage)
	}
	q.own.settle(ctx)
	search := index.Search{Filter: filter, Query: req.Query, Offset: req.Offset, Limit: cmp.Or(req.Limit, defaultPage), Keep: func(id, subagentOf string) bool {
		return (q.marks.isArchived(id) || q.marks.isArchived(subagentOf)) == req.Archived
	}}
	return index.Read(q.index, func(v *index.View) (page api.HistoryPage, err error) {
		hits, more, err := v.Search(search)
		if err != nil {
			return page, err
		}
		page.Items = make([]api.Conversation, len(hits))
		occupants := q.occupants()
		for i, hit := range hits {
			item := q.describe(hit.Copies, occupants)
			item.Snippet, item.Matches, item.Entry = hit.Text, hit.Matches, hit.Entry
			page.Items[i] = item
		}
		if more {
			page.Next = req.Offset + len(hits)
		}
		page.Pending, err = q.pending(v)
		return page, err
	})
}

// noText explains why a conversation cannot be read here.
func (q *queries) noText(c *index.Copy) error {
	name := q.Pool.Name(c.Machine)
	switch {
	case index.TerminalOnly(c.Kind):
		return api.Errorf(api.NotFound, "a %s agent has no transcript", c.Kind).WithHint("`hesperctl history replay %s --terminal` plays its terminal", c.ID)
	case !q.mayRead(c.Machine, q.self):
		return api.Errorf(api.Forbidden, "%s does not share the text of its conversations with this machine", name).
			WithHint("run `hesperctl machines allow %s` on %s", q.Pool.Name(q.self), name)
	case c.Text == index.Version{}:
		return api.Errorf(api.NotFound, "the text of conversation %s is gone from %s", c.ID, name)
	}
	return api.Errorf(api.Unavailable, "the text of conversation %s has not been copied from %s yet", c.ID, name)
}

func (q *queries) show(ctx context.Context, req api.ShowConversation) (api.Transcript, error) {
	q.own.settle(ctx)
	cs, err := q.find(ctx, req.ConversationRef)
	if err != nil {
		return api.Transcript{}, err
	}
	out := api.Transcript{Conversation: q.describe(cs, q.occupants()), From: max(0, req.From), Entries: []api.TranscriptEntry{}}
	if index.TerminalOnly(out.Kind) {
		return out, nil
	}
	if cs.readable() == nil {
		return out, q.noText(cs.head())
	}
	budget := showBudget
	err = q.entries(cs.readable(), out.From, func(number int, e api.TranscriptEntry) bool {
		// JSON can swell text sixfold, and an answer has to fit in a message.
		if budget -= len(e.Text) + 100; budget < 0 && len(out.Entries) > 0 {
			out.Next = number
			return false
		}
		e.Text = api.Clip(api.Plain(e.Text), api.MaxText)
		out.Entries = append(out.Entries, e)
		return true
	})
	return out, err
}

func (q *queries) entries(c *index.Copy, from int, visit func(int, api.TranscriptEntry) bool) error {
	_, err := index.Read(q.index, func(v *index.View) (struct{}, error) {
		now, err := v.Copy(c.ID, c.Machine)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, v.Entries(now, from, visit)
	})
	return err
}

func (q *queries) stats(ctx context.Context, f api.HistoryFilter) (api.HistoryTotals, error) {
	filter, err := q.filter(f)
	if err != nil {
		return api.HistoryTotals{}, err
	}
	q.own.settle(ctx)
	return index.Read(q.index, func(v *index.View) (api.HistoryTotals, error) {
		totals, err := v.Totals(filter, time.Local)
		if err != nil {
			return totals, err
		}
		for i, sum := range totals.Machines {
			totals.Machines[i].Name = q.Pool.Name(api.MachineID(sum.Name))
		}
		if totals.Pending, err = q.pending(v); err != nil {
			return totals, err
		}
		totals.Unreadable, err = unreadableIn(v)
		return totals, err
	})
}

func (q *queries) watch(ctx context.Context, _ api.None, emit func(api.None) error) error {
	for {
		indexed, marked := q.index.Changed.Next(), q.marks.changed.Next()
		if err := emit(api.None{}); err != nil {
			return err
		}
		event.Pause(ctx, 500*time.Millisecond)
		select {
		case <-indexed:
		case <-marked:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// plural is a count with its noun.
func plural(n int, noun string) string {
	return strings.TrimSuffix(fmt.Sprintf("%d %ss", n, noun), map[bool]string{true: "s"}[n == 1])
}
