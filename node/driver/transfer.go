package driver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// A Porter is a Driver whose conversations can go to another machine.
//
// An exported conversation is a folder of files. They mostly grow at their
// ends, so that a second export differs little from the first.
type Porter interface {
	// Export writes a conversation into the empty folder dir. It is whole once
	// the CLI's process has ended. One that is not there is fs.ErrNotExist.
	Export(ctx context.Context, at Place, conversation, dir string) error
	// Import makes an exported conversation resumable in at.Dir. It can be
	// repeated, and loses nothing of a copy that is already on this machine.
	Import(ctx context.Context, at Place, conversation, dir string) error
	// LoggedOut reports whether the CLI is sure to lack credentials.
	LoggedOut(ctx context.Context, at Place) bool
}

// CheckConversation refuses an id that is not safe in a path, a pattern or a command line.
func CheckConversation(id string) error {
	if !conversationID.MatchString(id) {
		return fmt.Errorf("%.80q is not a conversation's id", id)
	}
	return nil
}

// Subcommand prepares a run of the CLI with args in place of the profile's
// flags. The words before the first flag stay, since they may be a wrapper.
func (p Place) Subcommand(ctx context.Context, args ...string) *exec.Cmd {
	words := p.Argv
	if flag := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); flag >= 0 {
		words = words[:flag]
	}
	// env looks the program up in the profile's PATH, and not in the daemon's.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", slices.Concat(words, args)...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = p.Env, p.Dir, time.Second
	return cmd
}

// CopyFiles copies the file or folder at from, if it is there, to the path to.
// Of a transcript that is being written it copies the whole lines.
func CopyFiles(from, to string) error {
	return eachFile(from, to, func(from, to string) error {
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(copyInto(out, from, strings.HasSuffix(from, ".jsonl")), out.Close())
	})
}

// MergeFiles is CopyFiles onto files that may exist. A file that has all of
// the new one stays; a transcript that went another way is set aside.
func MergeFiles(from, to string) error {
	return eachFile(from, to, func(from, to string) error {
		if longer, err := startsWith(to, from); err != nil || longer {
			return err
		}
		if shorter, err := startsWith(from, to); err != nil {
			return err
		} else if !shorter && strings.HasSuffix(to, ".jsonl") {
			aside := fmt.Sprintf("%s.before-move-%d", to, time.Now().UnixNano())
			if err := os.Rename(to, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		out, err := renameio.NewPendingFile(to, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(to)))
		if err != nil {
			return err
		}
		defer out.Cleanup() //nolint:errcheck // nothing is left to remove after a success
		if err := copyInto(out.File, from, false); err != nil {
			return err
		}
		return out.CloseAtomicallyReplace()
	})
}

func eachFile(from, to string, do func(from, to string) error) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return do(path, filepath.Join(to, strings.TrimPrefix(path, from)))
	})
}

func copyInto(out *os.File, from string, wholeLines bool) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	size, err := io.Copy(out, in)
	for tail := make([]byte, 4096); err == nil && wholeLines && size > 0; {
		start := max(0, size-int64(len(tail)))
		n, _ := in.ReadAt(tail[:size-start], start)
		last := bytes.LastIndexByte(tail[:n], '\n')
		size, wholeLines = start+int64(last+1), last < 0
		err = out.Truncate(size)
	}
	return err
}

// startsWith reports whether both files exist and whole begins with all of start.
func startsWith(whole, start string) (bool, error) {
	var files [2]*os.File
	for i, path := range []string{whole, start} {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer file.Close()
		files[i] = file
	}
	a, b := make([]byte, 64<<10), make([]byte, 64<<10)
	for {
		n, err := files[1].Read(b)
		if errors.Is(err, io.EOF) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		if got, _ := io.ReadFull(files[0], a[:n]); !bytes.Equal(a[:got], b[:n]) {
			return false, nil
		}
	}
}
