package transcript

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// MaxLine is the longest line that is read. A longer one is skipped and counted.
const MaxLine = 64 << 20

// A Parser turns the records of a JSON Lines file into a piece. Its exported
// fields are kept in the cursor from one piece to the next.
type Parser interface {
	// Record takes one line. The line's bytes are reused afterwards.
	Record(*Piece, Object)
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 256<<10) }}

// ReadLines is [Store.Read] for a file with one JSON object on each line.
func ReadLines(ctx context.Context, path string, from Cursor, opts Options, parser Parser) (*Piece, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	p := &Piece{Next: from, Options: opts}
	if from.Offset > 0 {
		if sum, err := check(file, from.Offset); err != nil || sum != from.Check || json.Unmarshal(from.State, parser) != nil {
			p.Restarted, p.Next = true, Cursor{}
		}
	}
	if _, err := file.Seek(p.Next.Offset, io.SeekStart); err != nil {
		return nil, err
	}
	r, _ := readers.Get().(*bufio.Reader)
	defer readers.Put(r)
	r.Reset(file)
	if err := p.readLines(ctx, r, parser); err != nil {
		return nil, err
	}
	if p.Next.State, err = json.Marshal(parser); err != nil {
		return nil, err
	}
	p.Next.Check, err = check(file, p.Next.Offset)
	return p, err
}

func (p *Piece) readLines(ctx context.Context, r *bufio.Reader, parser Parser) error {
	var record Object
	p.Next.Unfinished = false
	for start := p.Next.Offset; ctx.Err() == nil; {
		if p.More = p.Options.Limit > 0 && p.Next.Offset-start >= p.Options.Limit; p.More {
			return nil
		}
		line, size, err := readLine(r)
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		var whole bool
		record, whole = Value(line).split(record[:0])
		switch {
		case whole:
			parser.Record(p, record)
		case len(line) == 0 && size <= MaxLine:
		case last: // it may still be being written
			p.Next.Unfinished = true
			return nil
		case size > MaxLine:
			p.Unreadable.Oversized++
		default:
			p.Unreadable.Malformed++
			if record, whole = afterTear(line); whole {
				parser.Record(p, record)
			}
		}
		if p.Next.Offset += size; last {
			return nil
		}
	}
	return ctx.Err()
}

// readLine returns the next line and its size; past MaxLine, only the size.
func readLine(r *bufio.Reader) (line []byte, size int64, err error) {
	var parts [][]byte
	for {
		part, err := r.ReadSlice('\n')
		size += int64(len(part))
		switch more := errors.Is(err, bufio.ErrBufferFull); {
		case size > MaxLine:
			if parts = nil; !more {
				return nil, size, err
			}
		case more:
			parts = append(parts, bytes.Clone(part))
		case parts == nil:
			return part, size, err
		default:
			return bytes.Join(append(parts, part), nil), size, err
		}
	}
}

// afterTear finds the record that a CLI appended to a line which a crash had
// cut short: the object that the line's last brace closes.
func afterTear(line []byte) (Object, bool) {
	depth, quoted := 0, false
	for i := len(line) - 1; i > 0; i-- {
		switch c := line[i]; {
		case c == '"':
			escapes := i - len(bytes.TrimRight(line[:i], `\`))
			quoted = quoted != (escapes%2 == 0)
		case quoted:
		case c == '}':
			depth++
		case c == '{':
			if depth--; depth == 0 {
				// Every record that matters has a time; a part of the torn one has none.
				record, whole := Value(line[i:]).split(nil)
				return record, whole && record.Get("timestamp") != nil && record.Get("type") != nil
			}
		}
	}
	return nil, false
}

// check hashes both ends of the file's first size bytes.
func check(file *os.File, size int64) (uint64, error) {
	n := min(size, 1024)
	ends := make([]byte, 2*n)
	_, first := file.ReadAt(ends[:n], 0)
	_, last := file.ReadAt(ends[n:], size-n)
	return Hash(ends), errors.Join(first, last)
}

// Files is [Store.Sources] for a CLI with one file for each conversation. name
// returns the conversation in a file, or "".
func Files(ctx context.Context, path string, name func(path string) string) ([]Source, error) {
	var sources []Source
	start := path
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		start += string(filepath.Separator) // follow a link to a folder
	}
	err := filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return ctx.Err() // what has vanished or is forbidden holds nothing
		}
		if conversation := name(path); conversation != "" {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				sources = append(sources, Source{conversation, path, info.Size(), info.ModTime()})
			}
		}
		return nil
	})
	return sources, err
}
