// Package transcript is what the readers of the agent CLIs' own conversation
// files have in common. A reader goes on from a cursor, so a growing file is
// read once, and whatever it cannot read costs that record only.
package transcript

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"hesper/node/api"
)

// A Store is where one CLI, as one profile runs it, keeps its conversations.
type Store interface {
	// Roots are the folders that change when a conversation does. They need not exist.
	Roots() []string
	// Sources lists the conversations that a file or folder in a root may hold.
	Sources(ctx context.Context, path string) ([]Source, error)
	// Read continues in a conversation. A zero cursor starts it.
	Read(ctx context.Context, src Source, from Cursor, opts Options) (*Piece, error)
	// InUse reports whether a process is known to be in a conversation.
	InUse(ctx context.Context, src Source) bool
	// Remove deletes the CLI's own copy.
	Remove(ctx context.Context, src Source) error
}

// Source is a stored conversation. Size or Modified changes when it does.
type Source struct {
	Conversation string
	Path         string
	Size         int64
	Modified     time.Time
}

// Options adjust a Read.
type Options struct {
	// Limit is about how many bytes to read; 0 reads to the end.
	Limit int64
	// Wrote fills in [Entry.Wrote].
	Wrote bool
}

// Cursor is a place in a conversation. It is stored as JSON.
type Cursor struct {
	Offset int64 `json:"offset,omitempty"`
	// Check tells whether what came before Offset is still the same.
	Check uint64          `json:"check,omitempty"`
	Turn  int             `json:"turn,omitempty"`
	State json.RawMessage `json:"state,omitempty"`
	// Unfinished says that a record follows which is not yet whole.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Entry is something said or done. A command or edit appears when it has ended.
type Entry struct {
	api.TranscriptEntry
	// Wrote is the text that an edit put into its file, if that is known.
	Wrote string `json:"wrote,omitempty"`
}

// Usage is one call of a model. Key is the same in every copy and fork of the
// conversation.
type Usage struct {
	Key    uint64
	Time   time.Time
	Tokens api.Tokens
}

// Facts describe a conversation. A piece sets only those that it came across.
type Facts struct {
	// Title is one that the CLI or the person gave it.
	Title         string
	Branch, Model string
	// Dirs are the folders that it was held in, the latest last.
	Dirs []string
	// SubagentOf is the conversation whose CLI started this one.
	SubagentOf string
	// Continues is a conversation that holds this one's beginning.
	Continues   string
	First, Last time.Time
}

// Piece is a stretch of a conversation.
type Piece struct {
	Facts
	Entries    []Entry
	Usage      []Usage
	Unreadable api.Unreadable
	// Restarted says that the source was rewritten, and this is its beginning.
	Restarted bool
	Next      Cursor
	More      bool
	Options   Options
}

// See notes that something happened at a time, which may be zero.
func (p *Piece) See(at time.Time) {
	if year := at.Year(); year < 2000 || year > 9000 {
		return
	}
	if p.First.IsZero() {
		p.First = at
	}
	p.Last = at
}

// Enter notes the folder that the conversation is held in.
func (p *Piece) Enter(dir string) {
	if dir != "" && (len(p.Dirs) == 0 || p.Dirs[len(p.Dirs)-1] != dir) {
		p.Dirs = append(p.Dirs, dir)
	}
}

// Add appends an entry at the time last seen, and returns it. A blank one is dropped.
func (p *Piece) Add(kind api.EntryType, text string) *Entry {
	if !utf8.ValidString(text) {
		p.Unreadable.InvalidUTF8++
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	if len(text) > api.MaxText {
		p.Unreadable.Oversized++
		text = api.Clip(text, api.MaxText)
	}
	if text = strings.TrimSpace(strings.ReplaceAll(text, "\x00", "")); text == "" {
		return &Entry{}
	}
	if kind == api.EntryPrompt {
		p.Next.Turn++
	}
	p.Entries = append(p.Entries, Entry{TranscriptEntry: api.TranscriptEntry{Type: kind, Turn: p.Next.Turn, Time: p.Last, Text: text}})
	return &p.Entries[len(p.Entries)-1]
}

// Exited records a command's exit status.
func (e *Entry) Exited(status int) { e.Exit, e.Failed = &status, status != 0 }

// Spend records a call of a model under an id that its copies share.
func (p *Piece) Spend(id string, tokens api.Tokens) {
	const implausible = 1 << 40
	counts := []int64{tokens.Input, tokens.Output, tokens.CacheRead, tokens.CacheWrite}
	if tokens != (api.Tokens{}) && slices.Min(counts) >= 0 && slices.Max(counts) < implausible {
		p.Usage = append(p.Usage, Usage{Hash([]byte(id)), p.Last, tokens})
	}
}

// Hash is the hash of [Usage.Key] and [Cursor.Check].
func Hash(data []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(data) // never fails
	return h.Sum64()
}

// Describe is the text of an [api.EntryTool]: a tool's name and its subject.
func Describe(tool string, input Value) string {
	subject := ""
	for key, v := range input.Fields() {
		switch string(key) {
		case "file_path", "filePath", "pattern", "url", "query", "description", "skill":
			if subject == "" {
				subject = v.Text()
			}
		}
	}
	return api.Line(tool+" "+subject, 300)
}

// Whole reads a conversation with its subagents' commands and edits, in the
// order they ended and with [Entry.Wrote] set. A conversation that is not on
// disk yet has no entries.
func Whole(ctx context.Context, store Store, conversation string) ([]Entry, error) {
	var sources []Source
	for _, root := range store.Roots() {
		found, err := store.Sources(ctx, root)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	slices.SortFunc(sources, func(a, b Source) int { return b.Modified.Compare(a.Modified) })
	i := slices.IndexFunc(sources, func(s Source) bool { return s.Conversation == conversation })
	if i < 0 {
		return nil, nil
	}
	root, err := store.Read(ctx, sources[i], Cursor{}, Options{Wrote: true})
	if err != nil {
		return nil, err
	}
	entries := root.Entries
	for _, src := range sources {
		if src.Modified.Before(root.First) {
			break
		}
		if head, err := store.Read(ctx, src, Cursor{}, Options{Limit: 1}); err != nil || head.SubagentOf != conversation {
			continue // another conversation's trouble is not this one's
		}
		sub, err := store.Read(ctx, src, Cursor{}, Options{Wrote: true})
		if err != nil {
			return nil, err
		}
		entries = interleave(entries, sub.Entries)
	}
	return entries, nil
}

// interleave puts a subagent's work into the turns during which it happened.
func interleave(entries, sub []Entry) []Entry {
	all, turn := make([]Entry, 0, len(entries)+len(sub)), 0
	for _, e := range sub {
		if e.Type != api.EntryCommand && e.Type != api.EntryEdit {
			continue
		}
		for ; len(entries) > 0 && !entries[0].Time.After(e.Time); entries = entries[1:] {
			all, turn = append(all, entries[0]), entries[0].Turn
		}
		e.Turn = turn
		all = append(all, e)
	}
	return append(all, entries...)
}
