package keeper

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"hesper/pty/rawio"
)

// The journal is JSON lines in segments named after their first number. Each
// starts with a line that gives the version.
const (
	journalVersion = 1
	segmentPrefix  = "journal-"
	segmentsKept   = 8
	// maxUnwritten bounds the events kept in memory while the disk is full.
	maxUnwritten = 24 << 20
)

func segmentName(first uint64) string { return fmt.Sprintf("%s%016d", segmentPrefix, first) }

// journal writes events. Followers read them from the files, and are only
// woken through the socket.
type journal struct {
	dir         string
	segmentSize int64
	seq         uint64
	file        *os.File
	size        int64
	segments    []string
	unwritten   []byte
	followers   map[*rawio.Conn]struct{}
}

func openJournal(dir string) (*journal, error) {
	j := &journal{dir: dir, segmentSize: 4 << 20, followers: map[*rawio.Conn]struct{}{}}
	return j, j.nextSegment()
}

// add numbers and stores e. If the disk refuses it, a later flush tries again.
func (j *journal) add(e Event) error {
	j.seq++
	e.Seq, e.Time = j.seq, time.Now()
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if len(j.unwritten) < maxUnwritten { // otherwise readers see a gap
		j.unwritten = append(append(j.unwritten, line...), '\n')
	}
	return j.flush()
}

// commit is add for an event that must be on disk to count. On failure it never happened.
func (j *journal) commit(e Event) error {
	if err := j.flush(); err != nil {
		return err
	}
	err := j.add(e)
	if err != nil {
		j.seq, j.unwritten = j.seq-1, nil
	}
	return err
}

func (j *journal) flush() error {
	if len(j.unwritten) == 0 {
		return nil
	}
	// At an offset, so that the next attempt overwrites half a line.
	if _, err := j.file.WriteAt(j.unwritten, j.size); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	j.size += int64(len(j.unwritten))
	j.unwritten = nil
	for follower := range j.followers {
		_, _ = follower.TryWrite([]byte{0}) // a full socket has wake-ups enough
	}
	if j.size >= j.segmentSize {
		_ = j.nextSegment() // failing that, this one grows
	}
	return nil
}

func (j *journal) nextSegment() error {
	path := filepath.Join(j.dir, segmentName(j.seq+1))
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	n, err := fmt.Fprintf(file, "{\"version\":%d}\n", journalVersion)
	if err != nil {
		file.Close()
		_ = os.Remove(path)
		return err
	}
	if j.file != nil {
		j.file.Close()
	}
	j.file, j.size = file, int64(n)
	if j.segments = append(j.segments, path); len(j.segments) > segmentsKept {
		_ = os.Remove(j.segments[0])
		j.segments = j.segments[1:]
	}
	return nil
}
