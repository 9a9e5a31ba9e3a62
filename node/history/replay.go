package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"hesper/node/api"
	"hesper/node/history/index"
	"hesper/pty/record"
)

const (
	// longestPause is what a longer silence shrinks to. An agent may have waited for days.
	longestPause = 2 * time.Second
	// castPart is the most output in one event, and castItem about the size of one item.
	castPart = 32 << 10
	castItem = 128 << 10
)

// replay joins the recordings of the machines that the conversation ran on, as
// far as they can be had, and ends with the one that has most of it.
func (q *queries) replay(ctx context.Context, ref api.ConversationRef, emit func(api.Cast) error) error {
	cs, err := q.find(ctx, ref)
	if err != nil {
		return err
	}
	var next api.RecordingOn
	missing := unrecorded(cs.head().ID)
	for _, c := range slices.Backward(cs) {
		if c.Agent.ID == "" {
			continue
		}
		next.ConversationOn = api.ConversationOn{On: api.At(c.Machine), ID: c.ID}
		began := false
		err := api.HistoryRecording.Follow(ctx, q.Router, next, func(part api.Cast) error {
			began, next.After = true, part.End+api.Duration(longestPause)
			return emit(part)
		})
		switch code := api.CodeOf(err); {
		case err == nil, !began && code == api.NotFound:
		case !began && (code == api.Unavailable || code == api.Forbidden):
			missing = err
			api.Progress(ctx, api.Step{Text: fmt.Sprintf("the part on %s is left out: %v", q.Pool.Name(c.Machine), err)})
		default:
			return err
		}
	}
	if next.After == 0 {
		return missing
	}
	return nil
}

func unrecorded(id string) error {
	return api.Errorf(api.NotFound, "there is no recording of conversation %.20s", id).
		WithHint("Hesper records the agents that it runs, and drops the oldest recordings; `hesperctl history replay %.20s` shows the transcript", id)
}

func (q *queries) recording(ctx context.Context, req api.RecordingOn, emit func(api.Cast) error) error {
	if err := q.checkReader(ctx); err != nil {
		return err
	}
	c, err := index.Read(q.index, func(v *index.View) (*index.Copy, error) { return v.Copy(req.ID, q.self) })
	if err != nil {
		return err
	}
	if api.CallerOf(ctx).Remote() && q.withheld(c, q.policy()) {
		return unrecorded(req.ID)
	}
	cast := caster{emit: emit, elapsed: time.Duration(req.After)}
	for _, dir := range q.recordingsOf(c) {
		if err := cast.write(record.Read(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if cast.last.IsZero() {
		return unrecorded(req.ID)
	}
	return cast.flush()
}

// recordingsOf lists the folders of a conversation's first agent and of the one that revived it.
func (s *shared) recordingsOf(c *index.Copy) (dirs []string) {
	for i, id := range []api.AgentID{c.Agent.Node, c.Agent.ID} {
		if id != "" && api.Slug(string(id)) == string(id) && (i == 0 || id != c.Agent.Node) {
			dirs = append(dirs, s.Host.Recordings(id))
		}
	}
	return dirs
}

// caster turns recordings into asciicast v2.
type caster struct {
	emit       func(api.Cast) error
	lines      []byte
	last       time.Time
	elapsed    time.Duration
	cols, rows int
	// pending is the start of a character that the next chunk completes.
	pending []byte
}

func (c *caster) write(chunks iter.Seq2[record.Chunk, error]) error {
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		if !c.last.IsZero() {
			c.elapsed += min(max(0, chunk.Time.Sub(c.last)), longestPause)
		}
		if c.last.IsZero() && c.elapsed == 0 {
			c.lines = fmt.Appendf(c.lines, `{"version":2,"width":%d,"height":%d,"timestamp":%d}`+"\n", chunk.Cols, chunk.Rows, chunk.Time.Unix())
		} else if chunk.Cols != c.cols || chunk.Rows != c.rows {
			c.event("r", fmt.Sprintf("%dx%d", chunk.Cols, chunk.Rows))
		}
		c.last, c.cols, c.rows = chunk.Time, chunk.Cols, chunk.Rows
		if err := c.output(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

func (c *caster) output(data []byte) error {
	for len(data) > 0 {
		n := min(len(data), castPart)
		c.pending, data = append(c.pending, data[:n]...), data[n:]
		whole := len(c.pending)
		for i := max(0, whole-utf8.UTFMax+1); i < whole; i++ {
			if !utf8.FullRune(c.pending[i:]) {
				whole = i
			}
		}
		c.event("o", string(c.pending[:whole]))
		c.pending = append(c.pending[:0], c.pending[whole:]...)
		if len(c.lines) >= castItem {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *caster) flush() error {
	part := api.Cast{Lines: string(c.lines), End: api.Duration(c.elapsed)}
	c.lines = c.lines[:0]
	return c.emit(part)
}

func (c *caster) event(code, data string) {
	text, _ := api.Marshal(data) // a string always encodes
	c.lines = strconv.AppendFloat(append(c.lines, '['), c.elapsed.Seconds(), 'f', 4, 64)
	c.lines = fmt.Appendf(c.lines, ",%q,%s]\n", code, text)
}
