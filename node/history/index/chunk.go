package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
	"unicode/utf8"

	"hesper/node/api"
	"hesper/node/driver/transcript"
)

const (
	// chunkSize bounds what a new turn indexes again and what a snippet is looked for in.
	chunkSize = 16 << 10
	// A chunk's id is its copy's row and its number, which is 0 for the record's own words.
	chunkBits = 20
	separator = "\n"
)

// Chunk is a run of whole entries. Only a copy's last chunk ever changes.
type Chunk struct {
	Number int `json:"number"`
	// First is the number of its first entry in the conversation.
	First int `json:"first"`
	// Usage and Entries are rows of varints; see appendUsage and appendEntry.
	Usage   []byte `json:"usage,omitempty"`
	Entries []byte `json:"entries,omitempty"`
	// Text is each entry's text and a separator.
	Text string `json:"text"`
}

func (c *Copy) chunkID(number int) int64 { return c.row<<chunkBits | int64(number) }

// Chunk returns one of a copy's chunks.
func (v *View) Chunk(c *Copy, number int) (Chunk, error) {
	k := Chunk{Number: -1}
	err := v.each("SELECT first, usage, entries, text FROM chunks WHERE id = ?", []any{c.chunkID(number)},
		[]any{&k.First, &k.Usage, &k.Entries, &k.Text}, func() error {
			k.Number = number
			return nil
		})
	if err == nil && k.Number < 0 {
		err = fmt.Errorf("%w: chunk %d of %s is missing", errDamaged, number, c.ID)
	}
	return k, err
}

// Entries visits a copy's entries from a number on, while visit returns true.
func (v *View) Entries(c *Copy, from int, visit func(number int, e api.TranscriptEntry) bool) error {
	start := 1
	err := v.each("SELECT id - ?1 FROM chunks WHERE id > ?1 AND id <= ?2 AND first <= ?3 ORDER BY id DESC LIMIT 1",
		[]any{c.chunkID(0), c.chunkID(c.Chunks), from}, []any{&start}, nil)
	for n := start; err == nil && n <= c.Chunks; n++ {
		var k Chunk
		k, err = v.Chunk(c, n)
		for number, e := range k.all() {
			if number >= from && !visit(number, e) {
				return nil
			}
		}
	}
	return err
}

var entryTypes = []api.EntryType{api.EntryNote, api.EntryPrompt, api.EntryAnswer, api.EntryCommand, api.EntryEdit, api.EntryTool}

const (
	flagFailed = 1 << iota
	flagExited
	flagTimed
)

func appendRow(b []byte, row ...int64) []byte {
	for _, n := range row {
		b = binary.AppendVarint(b, n)
	}
	return b
}

// rows yields the whole rows in b. It reuses the slice.
func rows(b []byte, width int) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for row := make([]int64, width); ; {
			for i := range row {
				var n int
				if row[i], n = binary.Varint(b); n <= 0 {
					return
				}
				b = b[n:]
			}
			if !yield(row) {
				return
			}
		}
	}
}

func appendEntry(b []byte, e api.TranscriptEntry) []byte {
	var flags, exit, at int64
	if e.Failed {
		flags |= flagFailed
	}
	if e.Exit != nil {
		flags, exit = flags|flagExited, int64(*e.Exit)
	}
	if !e.Time.IsZero() {
		flags, at = flags|flagTimed, e.Time.UnixMilli()
	}
	return appendRow(b, int64(len(e.Text)), int64(slices.Index(entryTypes, e.Type)), int64(e.Turn), flags, exit, at)
}

// year9999 is the last millisecond that JSON can write in any time zone.
const year9999 = 253402200000000

// all yields the entries with their numbers, up to the first that does not fit the text.
func (k Chunk) all() iter.Seq2[int, api.TranscriptEntry] {
	return func(yield func(int, api.TranscriptEntry) bool) {
		number, text := k.First, k.Text
		for row := range rows(k.Entries, 6) {
			size, kind, flags := row[0], row[1], row[3]
			if size < 0 || size >= int64(len(text)) {
				return
			}
			e := api.TranscriptEntry{Type: api.EntryNote, Turn: int(row[2]), Text: text[:size], Failed: flags&flagFailed != 0}
			if kind >= 0 && kind < int64(len(entryTypes)) {
				e.Type = entryTypes[kind]
			}
			if flags&flagExited != 0 {
				e.Exit = new(int(row[4]))
			}
			if flags&flagTimed != 0 && row[5] > 0 && row[5] < year9999 {
				e.Time = time.UnixMilli(row[5]).UTC()
			}
			if !yield(number, e) {
				return
			}
			number, text = number+1, text[size+1:]
		}
	}
}

func appendUsage(b []byte, u transcript.Usage, seen time.Time) []byte {
	return appendRow(b, int64(u.Key), seen.UnixMilli(), u.Time.Unix(), u.Tokens.Input, u.Tokens.Output, u.Tokens.CacheRead, u.Tokens.CacheWrite)
}

// check refuses a chunk that cannot follow the ones held.
func (k Chunk) check(held int) error {
	switch {
	case k.Number < max(1, held) || k.Number > held+1 || k.Number >= 1<<chunkBits:
		return fmt.Errorf("chunk %d does not follow chunk %d", k.Number, held)
	case k.First < 0 || len(k.Text) > api.MaxText+chunkSize || !utf8.ValidString(k.Text):
		return errors.New("malformed chunk")
	}
	return nil
}
