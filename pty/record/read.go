package record

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	"hesper/pty/vt"
)

// Chunk is output at one moment, on a screen of that size. Terminal queries
// are already left out.
type Chunk struct {
	Time       time.Time
	Cols, Rows int
	Data       []byte // valid until the next chunk
}

// Read yields a recording's chunks, oldest first, and stops after an error.
// A segment's damaged or unfinished tail is skipped. A missing folder is
// fs.ErrNotExist.
func Read(dir string) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		list, err := segments(dir)
		for more := true; more && err == nil && len(list) > 0; list = list[1:] {
			more, err = readFile(list[0].path, yield)
		}
		if err != nil {
			yield(Chunk{}, fmt.Errorf("read the recording: %w", err))
		}
	}
}

func readFile(path string, yield func(Chunk, error) bool) (more bool, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil // pruned meanwhile
	}
	if err != nil {
		return false, err
	}
	defer f.Close()
	return readSegment(bufio.NewReaderSize(f, flushSize), yield)
}

func readSegment(r *bufio.Reader, yield func(Chunk, error) bool) (more bool, err error) {
	var v int
	line, _ := r.ReadSlice('\n')
	if n, _ := fmt.Sscanf(string(line), magic+"%d\n", &v); n != 1 {
		return true, nil
	}
	if v > version {
		return false, fmt.Errorf("its format %d needs a newer Hesper", v)
	}
	var header [headerSize]byte
	var c Chunk
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return true, unlessCut(err)
		}
		c.Time = time.UnixMilli(int64(binary.BigEndian.Uint64(header[:])))
		c.Cols, c.Rows = int(binary.BigEndian.Uint16(header[8:])), int(binary.BigEndian.Uint16(header[10:]))
		size := int(binary.BigEndian.Uint32(header[12:]))
		if size > maxChunk || c.Cols < 1 || c.Cols > vt.MaxCols || c.Rows < 1 || c.Rows > vt.MaxRows {
			return true, nil
		}
		c.Data = slices.Grow(c.Data[:0], size)[:size]
		if _, err := io.ReadFull(r, c.Data); err != nil {
			return true, unlessCut(err)
		}
		if !yield(c, nil) {
			return false, nil
		}
	}
}

func unlessCut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
