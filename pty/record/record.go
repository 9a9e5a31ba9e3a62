// Package record stores a terminal's output with its timing.
//
// A recording is a folder of numbered segments. Each starts with a redraw, so
// the oldest can be deleted at any moment, even while a keeper writes. A crash
// loses about the last second.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits on recordings, in bytes.
const (
	AgentLimit   = 50_000_000    // one folder
	MachineLimit = 2_000_000_000 // all of a machine's folders
)

const (
	magic   = "hesper-recording "
	version = 1
	suffix  = ".rec"

	// A chunk's header: Unix milliseconds (8), columns (2), rows (2), length (4).
	headerSize = 16
	maxChunk   = 1 << 20
	// Output this close together shares a chunk; no screen shows it apart.
	grain = 10 * time.Millisecond
	// flushSize bounds what waits in memory.
	flushSize = 64 << 10
)

// Screen is the terminal whose output is recorded.
type Screen interface {
	Size() (cols, rows int)
	AppendRedraw(dst []byte, scrollback int) []byte
}

// Writer appends to a recording. Failures, such as a full disk, leave a gap in
// it and nothing worse: it goes on with a new segment.
type Writer struct {
	dir    string
	limit  int64
	screen Screen

	path    string // the open segment, or "" if the next output starts one
	size    int64  // bytes on disk in it
	buf     []byte
	chunk   int // where in buf the chunk that may still grow starts, or -1
	chunkAt time.Time
	retryAt time.Time
}

// NewWriter records into dir, after whatever is there, and keeps it under limit bytes.
func NewWriter(dir string, limit int64, screen Screen) *Writer {
	return &Writer{dir: dir, limit: limit, screen: screen, chunk: -1}
}

// Write records p, which the screen has not seen yet.
func (w *Writer) Write(now time.Time, p []byte) error {
	if len(p) == 0 || now.Before(w.retryAt) {
		return nil
	}
	if w.path == "" {
		if err := w.begin(); err != nil {
			return w.fail(err)
		}
		w.add(now, w.screen.AppendRedraw(nil, 0))
	}
	w.add(now, p)
	if len(w.buf) >= flushSize {
		return w.Flush()
	}
	return nil
}

// Resized records the screen's new size and look.
func (w *Writer) Resized(now time.Time) error {
	w.chunk = -1
	return w.Write(now, w.screen.AppendRedraw(nil, 0))
}

// Flush puts what was written on disk.
func (w *Writer) Flush() error {
	if len(w.buf) == 0 {
		return nil
	}
	// Opened each time, so that a pruned segment is noticed.
	f, err := os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		w.path, w.buf, w.chunk = "", nil, -1
		return nil
	}
	if err != nil {
		return w.fail(err)
	}
	_, err = f.Write(w.buf)
	if err = errors.Join(err, f.Close()); err != nil {
		return w.fail(err)
	}
	if w.size += int64(len(w.buf)); w.size >= w.segmentSize() {
		w.path = ""
	}
	if cap(w.buf) > 2*flushSize {
		w.buf = nil
	}
	w.buf, w.chunk = w.buf[:0], -1
	return nil
}

func (w *Writer) segmentSize() int64 { return w.limit / 12 }

func (w *Writer) fail(err error) error {
	w.path, w.buf, w.chunk = "", nil, -1
	w.retryAt = time.Now().Add(10 * time.Second)
	return fmt.Errorf("record output: %w", err)
}

func (w *Writer) add(now time.Time, p []byte) {
	for piece := range slices.Chunk(p, maxChunk) {
		if w.chunk < 0 || now.Sub(w.chunkAt) > grain || len(w.buf)-w.chunk+len(piece) > maxChunk {
			cols, rows := w.screen.Size()
			w.chunk, w.chunkAt = len(w.buf), now
			w.buf = binary.BigEndian.AppendUint64(w.buf, uint64(now.UnixMilli()))
			w.buf = binary.BigEndian.AppendUint16(w.buf, uint16(cols))
			w.buf = binary.BigEndian.AppendUint16(w.buf, uint16(rows))
			w.buf = append(w.buf, 0, 0, 0, 0)
		}
		w.buf = append(w.buf, piece...)
		binary.BigEndian.PutUint32(w.buf[w.chunk+12:], uint32(len(w.buf)-w.chunk-headerSize))
	}
}

// begin creates the next segment, and makes room for it.
func (w *Writer) begin() error {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	old, err := segments(w.dir)
	if err != nil {
		return err
	}
	number := 1
	if len(old) > 0 {
		number = old[len(old)-1].number + 1
	}
	// Twice the size, as a segment ends only after the flush that fills it.
	if err := removeOldest(old, w.limit-2*w.segmentSize()); err != nil {
		return err
	}
	w.path, w.size = filepath.Join(w.dir, fmt.Sprintf("%010d%s", number, suffix)), 0
	return os.WriteFile(w.path, fmt.Appendf(nil, "%s%d\n", magic, version), 0o600)
}

type segment struct {
	path    string
	number  int
	size    int64
	changed time.Time
}

// segments lists a recording's files, oldest first.
func segments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var list []segment
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), suffix)
		number, err := strconv.Atoi(name)
		if !ours || err != nil {
			continue
		}
		if info, err := entry.Info(); err == nil {
			list = append(list, segment{filepath.Join(dir, entry.Name()), number, info.Size(), info.ModTime()})
		}
	}
	return list, nil
}

func removeOldest(list []segment, limit int64) error {
	var total int64
	for _, s := range list {
		total += s.size
	}
	for _, s := range list {
		if total <= limit {
			break
		}
		if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		total -= s.size
	}
	return nil
}

// Prune deletes the oldest segments of the recordings in root's subfolders
// until at most limit bytes are left.
func Prune(root string, limit int64) error {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var all []segment
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		list, err := segments(dir)
		if err == nil && len(list) == 0 {
			_ = os.Remove(dir) // fails, rightly, if anything is in it
		}
		all = append(all, list...)
	}
	slices.SortStableFunc(all, func(a, b segment) int { return a.changed.Compare(b.changed) })
	return removeOldest(all, limit)
}
