package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/history/index"
	"hesper/node/move"
)

// The keys of the index's notes.
const (
	sourceNote = "source/" // and a conversation's id
	shardNote  = "shard/"  // and a machine and a document's name
	policyNote = "policy"
)

// pieceSize is how much of a transcript is read at a time.
const pieceSize = 4 << 20

// The limits of a record's texts, in bytes.
const (
	maxTitle = 120
	maxName  = 200
	maxPath  = 1024
)

// source is how far one of this machine's transcripts has been read.
type source struct {
	Store   string            `json:"store"`
	Session string            `json:"session"`
	Stamp   stamp             `json:"stamp"`
	Cursor  transcript.Cursor `json:"cursor"`
	// Skipped says that the conversation is excluded or deleted.
	Skipped    bool           `json:"skipped,omitempty"`
	Gone       bool           `json:"gone,omitempty"`
	Failed     bool           `json:"failed,omitempty"`
	Unreadable api.Unreadable `json:"unreadable,omitzero"`
}

func eachSource(v *index.View, visit func(id string, src source)) error {
	return v.Notes(sourceNote, sourceNote+"\xff", func(key string, data []byte) error {
		var src source
		err := index.DecodeNote(data, &src)
		if err == nil {
			visit(strings.TrimPrefix(key, sourceNote), src)
		}
		return err
	})
}

// unreadableIn adds up all sources. It decodes only the few that name a trouble.
func unreadableIn(v *index.View) (sum api.Unreadable, err error) {
	troubles := [][]byte{[]byte(`"unreadable"`), []byte(`"unfinished"`), []byte(`"gone"`), []byte(`"failed"`)}
	err = v.Notes(sourceNote, sourceNote+"\xff", func(_ string, data []byte) error {
		if !slices.ContainsFunc(troubles, func(field []byte) bool { return bytes.Contains(data, field) }) {
			return nil
		}
		var src source
		err := index.DecodeNote(data, &src)
		sum = sum.Plus(src.unreadable())
		return err
	})
	return sum, err
}

// unreadable includes what holds only for now.
func (s source) unreadable() api.Unreadable {
	count := map[bool]int{true: 1}
	if s.Skipped {
		return api.Unreadable{}
	}
	torn := s.Cursor.Unfinished && s.Stamp.Size > s.Cursor.Offset
	return s.Unreadable.Plus(api.Unreadable{Malformed: count[torn], Removed: count[s.Gone], Failed: count[s.Failed]})
}

func isFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// read indexes the next piece of a conversation, and reports whether there is more.
func (x *indexer) read(ctx context.Context, t *index.Tx, id string, j job) (more bool, err error) {
	var src source
	c, err := t.Copy(id, x.self)
	if err = cmp.Or(err, t.Note(sourceNote+id, &src)); err != nil {
		return false, err
	}
	src.Store, src.Session, src.Stamp, src.Gone, src.Failed = j.store.key(), j.Conversation, stampOf(j.Source), false, false
	x.stamps[id] = src.Stamp
	if src.Skipped {
		return false, t.SetNote(sourceNote+id, src)
	}
	if !c.Stored() {
		src.Cursor = transcript.Cursor{}
	}
	piece, err := j.store.Read(ctx, j.Source, src.Cursor, transcript.Options{Limit: pieceSize})
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case errors.Is(err, fs.ErrNotExist):
		return false, x.vanish(t, id)
	case err != nil:
		slog.Warn("history: cannot read a transcript", "conversation", id, "err", err)
		src.Failed, src.Stamp.Modified = true, 0 // try again after a restart
		return false, t.SetNote(sourceNote+id, src)
	}

	if piece.Restarted {
		src.Unreadable = api.Unreadable{Rewritten: src.Unreadable.Rewritten + 1}
	}
	if piece.Restarted || src.Cursor.Offset == 0 {
		if err := restart(t, c); err != nil {
			return false, err
		}
	}
	src.Cursor, src.Unreadable = piece.Next, src.Unreadable.Plus(piece.Unreadable)
	before := c.Record
	x.describe(ctx, c, j, piece)
	if src.Skipped = x.barred(c); src.Skipped {
		return false, cmp.Or(x.expel(t, []*index.Copy{c}), t.SetNote(sourceNote+id, source{Store: src.Store, Session: src.Session, Stamp: src.Stamp, Skipped: true}))
	}
	if len(piece.Entries)+len(piece.Usage) > 0 {
		if err := t.Append(c, piece.Entries, piece.Usage, j.Modified); err != nil {
			return false, err
		}
		c.Text.Revision++
	}
	if c.Held = c.Text; c.Record != before || piece.Restarted || !c.Stored() {
		err = x.save(t, c)
	}
	// A database may finish a message without a sign in its list of conversations.
	if piece.More || piece.Next.Unfinished && j.Size == 0 {
		src.Stamp.Size = -1
		x.stamps[id] = src.Stamp
	}
	return piece.More, cmp.Or(err, t.SetNote(sourceNote+id, src))
}

// restart empties a copy for a new generation of its text.
func restart(t *index.Tx, c *index.Copy) error {
	c.Text = index.Version{Generation: rand.Uint32() | 1}
	c.Title, c.Entries, c.Tokens, c.Started = "", 0, api.Tokens{}, time.Time{}
	return t.ClearText(c)
}

// describe puts what a piece says about its conversation into the record.
func (x *indexer) describe(ctx context.Context, c *index.Copy, j job, p *transcript.Piece) {
	c.Kind, c.Session, c.Missing, c.Turns = j.store.kind, j.Conversation, false, p.Next.Turn
	c.Title = cmp.Or(api.Line(p.Title, maxTitle), c.Title)
	for _, e := range p.Entries {
		if c.Title == "" && e.Type == api.EntryPrompt {
			first, _, _ := strings.Cut(e.Text, "\n\n")
			c.Title = api.Line(first, maxTitle)
		}
	}
	for _, dir := range p.Dirs {
		x.placer.place(ctx, c, dir)
	}
	c.Branch, c.Model = cmp.Or(api.Line(p.Branch, maxName), c.Branch), cmp.Or(api.Line(p.Model, maxName), c.Model)
	c.SubagentOf, c.Continues = cmp.Or(idOf(c.Kind, p.SubagentOf), c.SubagentOf), cmp.Or(idOf(c.Kind, p.Continues), c.Continues)
	if len(p.Entries) > 0 {
		last := cmp.Or(p.Last, j.Modified).UTC()
		c.Started, c.Updated = cmp.Or(c.Started, p.First.UTC(), last), last
	}
}

func (x *indexer) barred(c *index.Copy) bool {
	return covers(x.policy.Exclude, c) || x.marks.isDeleted(c)
}

// save stores one of this machine's copies, whose record is then due.
func (x *indexer) save(t *index.Tx, c *index.Copy) error {
	c.Private, c.Unpublished = covers(x.policy.Private, c), true
	if c.Shard == "" && c.Worthwhile() {
		c.Shard = shardPrefix + c.Started.UTC().Format("2006-01")
	}
	return t.Save(c)
}

// vanish notes that a conversation's file is gone. Its text stays: the CLIs
// clear out old transcripts by themselves.
func (x *indexer) vanish(t *index.Tx, id string) error {
	delete(x.stamps, id)
	var src source
	c, err := t.Copy(id, x.self)
	if err = cmp.Or(err, t.Note(sourceNote+id, &src)); err != nil || !c.Stored() {
		return cmp.Or(err, t.SetNote(sourceNote+id, nil))
	}
	src.Gone, c.Missing = true, true
	return cmp.Or(x.save(t, c), t.SetNote(sourceNote+id, src))
}

// nodeLabel gives a revived agent the place in its tree of the one before it.
const nodeLabel = "history.node"

func nodeOf(a api.Agent) api.AgentID { return cmp.Or(api.AgentID(a.Labels[nodeLabel]), a.ID) }

// link records which agent each conversation runs in.
func (x *indexer) link(ctx context.Context, t *index.Tx) (err error) {
	x.linking.Range(func(key, _ any) bool {
		x.linking.Delete(key)
		id, _ := key.(api.AgentID)
		if r, here := x.Host.Get(id); here && !r.Fork {
			err = x.linkAgent(ctx, t, r)
		}
		return err == nil
	})
	return err
}

func (x *indexer) linkAgent(ctx context.Context, t *index.Tx, r agent.Record) error {
	session, terminalOnly := r.Session, index.TerminalOnly(r.Kind)
	if terminalOnly && r.Recorded {
		session = string(r.ID)
	} else if terminalOnly || session == "" {
		return nil
	}
	c, err := t.Copy(idOf(r.Kind, session), x.self)
	if err != nil {
		return err
	}
	before := c.Record
	c.Kind, c.Session, c.Borrowed, c.Moves = r.Kind, session, false, max(c.Moves, move.Moves(r))
	parent := r.Parent
	if known, ok := x.Roster.Get(parent); ok {
		parent = nodeOf(known)
	} else if c.Agent.Node == nodeOf(r.Agent) {
		parent = c.Agent.Parent
	}
	c.Agent = index.Agent{ID: r.ID, Node: nodeOf(r.Agent), Parent: parent, Name: api.Line(r.Name, maxName), Role: r.Role, Profile: r.Profile}
	if c.Dir == "" {
		x.placer.place(ctx, c, r.Dir)
	}
	c.Branch = cmp.Or(c.Branch, r.Branch)
	if terminalOnly {
		c.Title, c.Started, c.Updated = c.Agent.Name, r.Created.UTC(), cmp.Or(r.Since, r.Created).UTC()
	}
	if c.Record == before || x.barred(c) {
		return nil
	}
	return x.save(t, c)
}
