package history

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"

	"hesper/node/api"
	"hesper/node/history/index"
)

// replay passes on the recording from the machine that has it.
func (q *queries) replay(ctx context.Context, ref api.ConversationRef, emit func(api.Cast) error) error {
	cs, err := q.find(ctx, ref)
	if err != nil {
		return err
	}
	for _, c := range cs {
		if c.Agent.ID != "" {
			return api.HistoryRecording.Follow(ctx, q.Router, api.ConversationOn{On: api.At(c.Machine), ID: c.ID}, emit)
		}
	}
	return unrecorded(cs.head().ID)
}

func unrecorded(id string) error {
	return api.Errorf(api.NotFound, "there is no recording of conversation %.20s", id).
		WithHint("Hesper records the agents that it runs, and drops the oldest recordings; `hesperctl history replay %.20s` shows the transcript", id)
}

func (q *queries) recording(ctx context.Context, req api.ConversationOn, emit func(api.Cast) error) error {
	if err := q.checkReader(ctx); err != nil {
		return err
	}
	c, err := index.Read(q.index, func(v *index.View) (*index.Copy, error) { return v.Copy(req.ID, q.self) })
	if err != nil {
		return err
	}
	if c.Agent.ID == "" || api.CallerOf(ctx).Remote() && q.withheld(c, q.policy()) {
		return unrecorded(req.ID)
	}
	out := bufio.NewWriterSize(&castWriter{emit: emit}, 128<<10)
	if err = q.Cast(out, c.Agent.ID); errors.Is(err, fs.ErrNotExist) {
		return unrecorded(req.ID)
	}
	return errors.Join(err, out.Flush())
}

// castWriter emits whole lines.
type castWriter struct {
	emit    func(api.Cast) error
	partial []byte
}

func (w *castWriter) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	end := bytes.LastIndexByte(w.partial, '\n') + 1
	if end == 0 {
		return len(p), nil
	}
	lines := string(w.partial[:end])
	w.partial = append(w.partial[:0], w.partial[end:]...)
	return len(p), w.emit(api.Cast{Lines: lines})
}
