package bulk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hesper/transport/frame"
)

const (
	// spoolLifetime is how long a file waits to be resumed or taken.
	spoolLifetime = 24 * time.Hour
	// spaceMargin is what a transfer leaves free for the daemon's own stores.
	spaceMargin = 16 << 20
)

// Spool is a folder that receives blobs. Each sender has its own names in it.
type Spool struct {
	Dir string
	// Limit is the largest blob that is accepted, in bytes.
	Limit func() int64

	writing sync.Map // partial file → channel closed when it is free
}

// CheckSize refuses a size above the limit.
func (s *Spool) CheckSize(size int64) error {
	if limit := s.Limit(); size > limit {
		return &Failure{TooLarge: true, Reason: fmt.Sprintf("a transfer of %.1f MB is over maxTransferMB, which is %d", float64(size)/(1<<20), limit>>20)}
	}
	return nil
}

// Path is where a received blob waits. The caller may rename or remove it.
func (s *Spool) Path(sender string, blob Blob) (string, error) {
	if err := blob.check(); err != nil {
		return "", err
	}
	path := s.done(sender, blob)
	info, err := os.Stat(path)
	if err != nil || info.Size() != blob.Size {
		return "", &Failure{Reason: "the file has not been received, or was already taken"}
	}
	return path, nil
}

func (s *Spool) done(sender string, blob Blob) string {
	return filepath.Join(s.Dir, sender+"."+blob.Sum+"."+blob.Ticket)
}

// Receive is the other end of [Send]. What arrives is kept if the stream fails.
func (s *Spool) Receive(ctx context.Context, stream io.ReadWriter, sender string, blob Blob, progress func(done int64)) error {
	if err := blob.check(); err != nil {
		return refuse(stream, err)
	}
	partial := filepath.Join(s.Dir, sender+"."+blob.Sum+".part")
	unlock, err := s.lock(ctx, partial)
	if err != nil {
		return err
	}
	defer unlock()
	whole := status{Have: blob.Size}
	if _, err := s.Path(sender, blob); err == nil { // only our last word was lost
		return errors.Join(frame.Write(stream, whole), frame.Write(stream, whole))
	}
	file, err := s.open(partial, blob)
	if err != nil {
		return refuse(stream, err)
	}
	defer file.Close()
	sum := sha256.New()
	have, err := io.Copy(sum, file)
	if err == nil {
		err = s.checkSpace(blob.Size - have)
	}
	if err != nil {
		return refuse(stream, err)
	}
	if err := frame.Write(stream, status{Have: have}); err != nil {
		return err
	}
	err = receive(stream, io.MultiWriter(file, sum), blob.Size-have, func(n int64) { progress(have + n) })
	var failure *Failure
	if errors.As(err, &failure) {
		_ = os.Remove(partial) // the disk is probably full
	}
	if err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != blob.Sum {
		_ = os.Remove(partial)
		return refuse(stream, errors.New("the file does not match its checksum: it changed while it was sent, or was damaged"))
	}
	if err = file.Sync(); err == nil {
		err = os.Rename(partial, s.done(sender, blob))
	}
	if err != nil {
		return refuse(stream, err)
	}
	return frame.Write(stream, whole)
}

func (s *Spool) lock(ctx context.Context, name string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		held, taken := s.writing.LoadOrStore(name, mine)
		if !taken {
			return func() { s.writing.Delete(name); close(mine) }, nil
		}
		select {
		case <-held.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Spool) open(partial string, blob Blob) (*os.File, error) {
	if err := s.CheckSize(blob.Size); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	s.Sweep()
	if info, err := os.Stat(partial); err == nil && info.Size() > blob.Size {
		_ = os.Remove(partial)
	}
	return os.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o600)
}

func (s *Spool) checkSpace(needed int64) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(s.Dir, &fs); err != nil {
		return err
	}
	if free := int64(fs.Bavail) * int64(fs.Bsize); needed > 0 && free < needed+spaceMargin { //nolint:unconvert // differs on macOS
		return fmt.Errorf("no space for %d MB: the receiving disk has %d MB free", (needed+spaceMargin)>>20, free>>20)
	}
	return nil
}

// Sweep removes what nobody has touched for a day.
func (s *Spool) Sweep() {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > spoolLifetime {
			_ = os.Remove(filepath.Join(s.Dir, entry.Name()))
		}
	}
}
