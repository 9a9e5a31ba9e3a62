package keeper

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hesper/pty/attach"
)

// Follow calls fn with each event of the run in dir after number after, from
// disk and then as they happen. It returns nil once the run is over and fn has
// had its EventExit, which is marked Lost if the keeper vanished. Otherwise it
// returns the error of ctx or fn, or fs.ErrNotExist if dir never held a run.
func Follow(ctx context.Context, dir string, after uint64, fn func(Event) error) error {
	r, err := newJournalReader(dir, after)
	if err != nil {
		return err
	}
	defer r.close()
	for !r.exited {
		err := r.followLive(ctx, fn)
		if errors.Is(err, errKeeperGone) {
			if err := r.read(fn); err != nil || r.exited {
				return err
			}
			return fn(Event{Seq: r.last + 1, Time: time.Now(), Kind: EventExit, Exit: &Exit{Code: -1, Lost: true}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// errKeeperGone is not ErrGone, which a follower's own function may return.
var errKeeperGone = errors.New("no keeper to follow")

// Events returns what the journal in dir now holds after number after.
func Events(dir string, after uint64) ([]Event, error) {
	r, err := newJournalReader(dir, after)
	if err != nil {
		return nil, err
	}
	defer r.close()
	var events []Event
	err = r.read(func(e Event) error {
		events = append(events, e)
		return nil
	})
	return events, err
}

type journalReader struct {
	dir    string
	last   uint64 // the highest number passed on, or asked to be skipped
	exited bool

	name   string // the open segment
	file   *os.File
	offset int64 // the end of its last whole line
	lines  *bufio.Reader
}

func newJournalReader(dir string, after uint64) (*journalReader, error) {
	if _, err := os.Stat(filepath.Join(dir, lockFile)); err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	return &journalReader{dir: dir, last: after, lines: bufio.NewReader(nil)}, nil
}

func (r *journalReader) close() {
	if r.file != nil {
		r.file.Close()
	}
}

// followLive reads whenever the keeper says so, until it hangs up.
func (r *journalReader) followLive(ctx context.Context, fn func(Event) error) error {
	conn, err := Connect(r.dir)
	if errors.Is(err, ErrGone) {
		return errKeeperGone
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = conn.Write(attach.AppendFrame(nil, frameFollow, nil)) // the read fails too
	wakeups := make([]byte, 256)
	for !r.exited {
		if _, err := conn.Read(wakeups); err != nil {
			return ctx.Err()
		}
		if err := r.read(fn); err != nil {
			return err
		}
	}
	return nil
}

// read passes on all that is on disk.
func (r *journalReader) read(fn func(Event) error) error {
	// Listed first: a segment is complete only if a later one was there before it was read.
	entries, err := os.ReadDir(r.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, segmentPrefix) || name <= r.name {
			continue
		}
		if name <= segmentName(r.last) {
			names = names[:0] // those before it hold nothing new
		}
		names = append(names, name)
	}
	if err := r.readSegment(fn); err != nil {
		return err
	}
	for _, name := range names {
		file, err := os.Open(filepath.Join(r.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		r.close()
		r.name, r.file, r.offset = name, file, 0
		if err := r.readSegment(fn); err != nil {
			return err
		}
	}
	return nil
}

func (r *journalReader) readSegment(fn func(Event) error) error {
	if r.file == nil {
		return nil
	}
	r.lines.Reset(io.NewSectionReader(r.file, r.offset, 1<<62))
	for {
		line, err := r.lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		r.offset += int64(len(line))
		if err := r.take(line, fn); err != nil {
			return err
		}
	}
}

func (r *journalReader) take(line []byte, fn func(Event) error) error {
	var e struct {
		Event
		Version int `json:"version"`
	}
	if damaged := json.Unmarshal(line, &e) != nil || !e.complete(); damaged {
		return nil // the next whole event reveals the gap
	}
	if e.Version > journalVersion {
		return fmt.Errorf("the journal's format %d needs a newer Hesper", e.Version)
	}
	r.exited = r.exited || e.Kind == EventExit
	if e.Seq <= r.last {
		return nil
	}
	if e.Seq > r.last+1 {
		if err := fn(Event{Seq: e.Seq - 1, Time: e.Time, Kind: EventGap}); err != nil {
			return err
		}
	}
	r.last = e.Seq
	return fn(e.Event)
}

// complete reports whether e has the detail that readers of its kind rely on.
func (e *Event) complete() bool {
	return (e.Kind != EventHook || e.Hook != nil) && (e.Kind != EventKeys || e.Keys != nil) && (e.Kind != EventExit || e.Exit != nil)
}
