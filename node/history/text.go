package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"hesper/node/api"
	"hesper/node/history/index"
)

const (
	// One answer covers this many conversations, and about this much text.
	maxWants   = 200
	textBudget = 4 << 20
	// maxTextFile bounds an answer once it is unpacked.
	maxTextFile = 64 << 20
)

// textPart is one line of a text file, which is JSON Lines in zstd.
type textPart struct {
	ID string `json:"id"`
	// Version is what the reader holds once it has taken the part. Its revision
	// is 0 until the last chunk.
	Version index.Version `json:"version"`
	Chunk   index.Chunk   `json:"chunk"`
}

func (c *copier) register(r *api.Router) { api.HistoryText.Handle(r, c.serveText) }

// offer writes a file for the calling machine to fetch.
func (s *shared) offer(ctx context.Context, write func(*os.File) error) (api.Blob, error) {
	return s.withTempFile(write, func(path string) (api.Blob, error) { return s.Pool.Offer(api.CallerOf(ctx).Machine, path) })
}

func (s *shared) withTempFile(write func(*os.File) error, use func(path string) (api.Blob, error)) (api.Blob, error) {
	file, err := os.CreateTemp(s.folder("tmp"), "")
	if err != nil {
		return api.Blob{}, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(write(file), file.Close()); err != nil {
		return api.Blob{}, err
	}
	return use(file.Name())
}

func (c *copier) serveText(ctx context.Context, req api.WantText) (api.Blob, error) {
	if err := c.checkReader(ctx); err != nil {
		return api.Blob{}, err
	}
	now := c.policy() // the index may not have caught up with it
	return c.offer(ctx, func(file *os.File) error {
		packer, err := zstd.NewWriter(file, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<18))
		if err != nil {
			return err
		}
		_, err = index.Read(c.index, func(v *index.View) (struct{}, error) {
			return struct{}{}, c.writeText(v, json.NewEncoder(packer), now, req.Wants[:min(len(req.Wants), maxWants)])
		})
		return errors.Join(err, packer.Close())
	})
}

// withheld reports whether one of this machine's copies must stay here.
func (s *shared) withheld(c *index.Copy, now policy) bool {
	return !c.Stored() || covers(now.Private, c) || covers(now.Exclude, c) || s.marks.isDeleted(c)
}

func (c *copier) writeText(v *index.View, out *json.Encoder, now policy, wants []api.TextHeld) error {
	budget := textBudget
	for _, want := range wants {
		own, err := v.Copy(want.ID, c.self)
		if err != nil {
			return err
		}
		from := 1
		if want.Generation == own.Held.Generation {
			from = max(1, want.Chunks) // the last one held may have grown
		}
		for n := from; n <= own.Chunks && budget > 0 && !c.withheld(own, now); n++ {
			part := textPart{ID: own.ID, Version: own.Held}
			if n < own.Chunks {
				part.Version.Revision = 0
			}
			if part.Chunk, err = v.Chunk(own, n); err == nil {
				err = out.Encode(part)
			}
			if err != nil {
				return err
			}
			budget -= len(part.Chunk.Text) + len(part.Chunk.Entries) + len(part.Chunk.Usage)
		}
	}
	return nil
}

// pullText fetches one batch of the text that a machine has and this one lacks.
func (c *copier) pullText(ctx context.Context, from api.MachineID) (time.Duration, error) {
	behind, err := index.Read(c.index, func(v *index.View) ([]*index.Copy, error) { return v.Behind(from, maxWants) })
	if err != nil || len(behind) == 0 {
		return 0, err
	}
	req := api.WantText{On: api.At(from)}
	for _, held := range behind {
		req.Wants = append(req.Wants, api.TextHeld{ID: held.ID, Generation: held.Held.Generation, Chunks: held.Chunks})
	}
	blob, err := api.HistoryText.Call(ctx, c.Router, req)
	if err != nil {
		return 0, err
	}
	path, err := c.Pool.Fetch(ctx, from, blob, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.Remove(path) }()
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()

	began, advanced := time.Now(), false
	err = c.index.Write(func(t *index.Tx) (err error) {
		advanced, err = takeText(t, from, file)
		return err
	})
	if !advanced { // the records that explain it are on their way
		return retryAfter, err
	}
	return max(atOnce, time.Since(began)/4), err
}

// takeText stores a text file, and reports whether it held anything new.
func takeText(t *index.Tx, from api.MachineID, file io.Reader) (advanced bool, err error) {
	unpacker, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
	if err != nil {
		return false, err
	}
	defer unpacker.Close()
	parts := json.NewDecoder(io.LimitReader(unpacker, maxTextFile))
	c := &index.Copy{}
	save := func() error {
		if !c.Stored() {
			return nil
		}
		return t.Save(c)
	}
	for {
		var part textPart
		if err := parts.Decode(&part); errors.Is(err, io.EOF) {
			return advanced, save()
		} else if err != nil {
			return false, err
		}
		if part.ID != c.ID {
			if err := save(); err != nil {
				return false, err
			}
			if c, err = t.Copy(part.ID, from); err != nil {
				return false, err
			}
		}
		if !c.Stored() { // deleted meanwhile
			continue
		}
		advanced = advanced || part.Version.Revision > c.Held.Revision || part.Chunk.Number > c.Chunks || part.Version.Generation != c.Held.Generation
		if part.Version.Generation != c.Held.Generation {
			err = t.ClearText(c)
		}
		if err = cmp.Or(err, t.PutChunk(c, part.Chunk)); err != nil {
			return false, err
		}
		c.Held = part.Version
	}
}
