package index

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"hesper/node/driver/transcript"
)

// Tx changes the index.
type Tx struct {
	View
	// words waits for the end of the transaction: FTS5 writes a segment each time
	// that a rowid is not larger than the one before.
	words   map[int64]wordChange
	text    int
	changed bool
	lastRow int64
}

type wordChange struct {
	indexed bool   // an earlier text is in the index
	text    string // empty for none
}

// TextSize is how much text the transaction has written.
func (t *Tx) TextSize() int { return t.text }

func (t *Tx) setWords(id int64, existed bool, text string) {
	if earlier, pending := t.words[id]; pending {
		existed = earlier.indexed
	}
	t.words[id] = wordChange{existed, text}
	t.text += len(text)
}

func (t *Tx) flushWords() error {
	var buffer folded
	for _, id := range slices.Sorted(maps.Keys(t.words)) {
		change := t.words[id]
		if change.indexed {
			if err := t.exec("DELETE FROM words WHERE rowid = ?", id); err != nil {
				return err
			}
		}
		if change.text != "" {
			buffer.fold(change.text)
			if err := t.exec("INSERT INTO words (rowid, text) VALUES (?, ?)", id, buffer.text); err != nil {
				return err
			}
		}
	}
	return nil
}

// SetNote stores a value as JSON; nil removes it.
func (t *Tx) SetNote(key string, value any) error {
	if value == nil {
		return t.exec("DELETE FROM notes WHERE key = ?", key)
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return t.exec("INSERT OR REPLACE INTO notes VALUES (?, ?)", key, data)
}

func orNull[T ~string](s T) sql.NullString { return sql.NullString{String: string(s), Valid: s != ""} }

// reserve gives a new copy its row, which its chunks are numbered by.
func (t *Tx) reserve(c *Copy) error {
	if c.row != 0 {
		return nil
	}
	if t.lastRow == 0 {
		if err := t.each("SELECT coalesce(max(row), 0) FROM copies", nil, []any{&t.lastRow}, nil); err != nil {
			return err
		}
	}
	t.lastRow++
	c.row = t.lastRow
	return nil
}

// Save stores a copy. It must follow any change to its text.
func (t *Tx) Save(c *Copy) error {
	data, err := json.Marshal(c)
	if err == nil {
		err = t.reserve(c)
	}
	if err != nil {
		return err
	}
	t.changed = true
	if header := c.searchable(); header != c.header {
		if err := t.writeChunk(c, Chunk{Text: header}, c.header != ""); err != nil {
			return err
		}
		c.header = header
	}
	listed := 0 // not at all; 1 where it matches a query; 2 always
	if c.Worthwhile() {
		listed = 2
		if c.SubagentOf != "" {
			listed = 1
		}
	}
	return t.exec("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		c.row, c.ID, string(c.Machine), c.Updated.UnixMilli(), listed, string(c.Kind), c.Project, c.Dir, c.Session,
		orNull(c.Agent.Node), orNull(c.Agent.Parent), orNull(c.SubagentOf), c.Shard,
		c.Unpublished, !c.Held.Reaches(c.Text), !c.Mirror.Reaches(c.Text) && c.SubagentOf == "" && !c.Missing && !c.Borrowed, data)
}

// Published notes that the pool has been told about copies.
func (t *Tx) Published(copies []*Copy) error {
	for _, c := range copies {
		if err := t.exec("UPDATE copies SET unpublished = 0 WHERE row = ?", c.row); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) writeChunk(c *Copy, k Chunk, existed bool) error {
	id := c.chunkID(k.Number)
	t.setWords(id, existed, k.Text+separator)
	return t.exec("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", id, k.First, k.Usage, k.Entries, k.Text)
}

// PutChunk replaces a copy's last chunk or adds the next.
func (t *Tx) PutChunk(c *Copy, k Chunk) error {
	if err := k.check(c.Chunks); err != nil {
		return err
	}
	if err := t.reserve(c); err != nil {
		return err
	}
	existed := k.Number == c.Chunks
	c.Chunks = k.Number
	return t.writeChunk(c, k, existed)
}

// Append adds to a copy's text. seen is when its source was last modified.
func (t *Tx) Append(c *Copy, entries []transcript.Entry, usage []transcript.Usage, seen time.Time) error {
	tail := Chunk{Number: 1}
	if c.Chunks > 0 {
		var err error
		if tail, err = t.Chunk(c, c.Chunks); err != nil {
			return err
		}
	}
	for _, u := range usage {
		tail.Usage = appendUsage(tail.Usage, u, seen)
		c.Tokens = c.Tokens.Plus(u.Tokens)
	}
	text := []byte(tail.Text)
	for _, e := range entries {
		if len(text) > 0 && len(text)+len(e.Text) > chunkSize {
			tail.Text = string(text)
			if err := t.PutChunk(c, tail); err != nil {
				return err
			}
			tail, text = Chunk{Number: tail.Number + 1, First: c.Entries}, text[:0]
		}
		text = append(append(text, e.Text...), separator...)
		tail.Entries = appendEntry(tail.Entries, e.TranscriptEntry)
		c.Entries++
	}
	tail.Text = string(text)
	return t.PutChunk(c, tail)
}

// ClearText drops what is held of a copy's text.
func (t *Tx) ClearText(c *Copy) error {
	if c.Chunks == 0 {
		c.Held = Version{}
		return nil
	}
	for n := range c.Chunks {
		t.setWords(c.chunkID(n+1), true, "")
	}
	last := c.chunkID(c.Chunks)
	c.Held, c.Chunks = Version{}, 0
	return t.exec("DELETE FROM chunks WHERE id > ? AND id <= ?", c.chunkID(0), last)
}

// Drop removes a copy with its text.
func (t *Tx) Drop(c *Copy) error {
	if c.row == 0 {
		return nil
	}
	if err := t.ClearText(c); err != nil {
		return err
	}
	t.changed = true
	t.setWords(c.chunkID(0), c.header != "", "")
	if err := t.exec("DELETE FROM chunks WHERE id = ?", c.chunkID(0)); err != nil {
		return err
	}
	return cmp.Or(t.exec("DELETE FROM copies WHERE row = ?", c.row), t.OweScrub())
}
