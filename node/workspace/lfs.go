package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

var lfsPointer = regexp.MustCompile(`\Aversion https://git-lfs\.github\.com/spec/v1\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n`)

func (r Repo) lfsDir() string { return filepath.Join(r.CommonDir, "lfs", "objects") }

func (r Repo) lfsPath(id string) string { return filepath.Join(r.lfsDir(), id[:2], id[2:4], id) }

// lfsObjects lists the LFS objects here that a checkpoint's index and its
// unpushed commits point to.
func (r Repo) lfsObjects(ctx context.Context, checkpoint string) ([]string, error) {
	if !exists(r.lfsDir()) {
		return nil, nil
	}
	smallBlobs := []string{"rev-list", "--objects", "--no-object-names", "--filter=blob:limit=1024", "--filter=object:type=blob", "--filter-provided-objects", checkpoint + "~2"}
	var candidates []entry
	for _, scope := range [][]string{{"--no-walk"}, {"--not", "--remotes"}} {
		out, err := r.Git(ctx, slices.Concat(smallBlobs, scope)...)
		if err != nil {
			return nil, err
		}
		for id := range strings.FieldsSeq(out) {
			candidates = append(candidates, entry{id: id})
		}
	}
	var ids []string
	err := r.readBlobs(ctx, candidates, func(_ entry, content io.Reader) error {
		text, err := io.ReadAll(content)
		if match := lfsPointer.FindSubmatch(text); match != nil && exists(r.lfsPath(string(match[1]))) {
			ids = append(ids, string(match[1]))
		}
		return err
	})
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// enableLFS makes checkouts in r turn pointers into files.
func (r Repo) enableLFS(ctx context.Context) error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return errors.New("the repository uses Git LFS, which is not installed")
	}
	if filter, err := r.lookup(ctx, "config", "filter.lfs.smudge"); err != nil || filter != "" {
		return err
	}
	return r.do(ctx, "lfs", "install", "--local", "--skip-repo")
}

func (r Repo) storeLFS(id string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(r.lfsPath(id)), 0o777); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(r.lfsPath(id), renameio.WithPermissions(0o644), renameio.WithTempDir(r.lfsDir()))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // nothing is left to remove after a success
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(pending, hash), content); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != id {
		return fmt.Errorf("LFS object %s is damaged", id)
	}
	return pending.CloseAtomicallyReplace()
}

// copyLFS gives r the LFS objects of another repository on this machine.
func (r Repo) copyLFS(ctx context.Context, from Repo) error {
	if !exists(from.lfsDir()) {
		return nil
	}
	err := filepath.WalkDir(from.lfsDir(), func(path string, found fs.DirEntry, err error) error {
		if err != nil || len(found.Name()) != sha256.Size*2 || exists(r.lfsPath(found.Name())) {
			return err
		}
		content, err := os.Open(path)
		if err != nil {
			return err
		}
		defer content.Close()
		return r.storeLFS(found.Name(), content)
	})
	if err != nil {
		return err
	}
	return r.enableLFS(ctx)
}
