package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrInTheWay says that restoring would overwrite a file that no checkpoint holds.
var ErrInTheWay = errors.New("is in the way")

// Restore turns the index and files of a working tree that is in state from,
// or empty if from is nil, into state to. It leaves HEAD to SetHead, and
// ignored files alone. The work grows with the difference between the two.
func (r Repo) Restore(ctx context.Context, from *Checkpoint, to Checkpoint) error {
	return r.restore(ctx, from, to, origin{r, ""})
}

// origin is where the received checkpoints of inner repositories are: in the
// depots of the outermost repository, by path.
type origin struct {
	outer  Repo
	prefix string
}

func (r Repo) restore(ctx context.Context, from *Checkpoint, to Checkpoint, source origin) error {
	dir, err := openFolder(r.Root)
	if err != nil {
		return err
	}
	defer dir.Close()
	var removed []entry
	if from != nil {
		if removed, err = r.clear(ctx, dir, *from, to); err != nil {
			return err
		}
	}
	// An empty index needs no work, and a plain folder never has another.
	if !r.Plain {
		checkout := call{args: []string{"read-tree", "--reset", "-u", "--no-recurse-submodules", to.Staged}, config: []string{"checkout.workers=0"}}
		if _, err := r.run(ctx, checkout); err != nil {
			return err
		}
		if from == nil && source.outer == r { // a copy from RestoreFrom may never be looked at again
			r.settle(ctx)
		}
	}
	if err := r.writeChanges(ctx, dir, to); err != nil {
		return err
	}
	if err := r.keepIgnored(ctx, dir, removed, from); err != nil {
		return err
	}
	for path, id := range to.Nested {
		if err := r.restoreInner(ctx, dir, path, from, id, source); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return r.setFlags(ctx, to)
}

// clear removes from's uncommitted files, once it is sure that nothing else is
// in the way. It returns the files that to does not have.
func (r Repo) clear(ctx context.Context, dir folder, from, to Checkpoint) (removed []entry, err error) {
	changed, err := r.difference(ctx, from.Files, to.Files)
	if err != nil {
		return nil, err
	}
	restaged, err := r.difference(ctx, from.Files, to.Staged)
	if err != nil {
		return nil, err
	}
	uncommitted, err := r.difference(ctx, from.Staged, from.Files)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, e := range slices.Concat(changed, restaged) {
		known[e.path] = known[e.path] || e.oldMode != modeAbsent
	}
	for _, e := range changed {
		if e.mode == modeAbsent && e.oldMode != modeGitlink {
			removed = append(removed, entry{path: e.path, mode: e.oldMode, id: e.oldID})
		}
	}
	for _, file := range from.Included {
		known[string(file.Path)] = true
		uncommitted = append(uncommitted, entry{path: string(file.Path), mode: file.Mode})
		removed = append(removed, entry{path: string(file.Path), mode: file.Mode, id: file.Blob})
	}
	for _, e := range slices.Concat(changed, restaged, includedEntries(to)) {
		if e.mode != modeAbsent && e.mode != modeGitlink && !known[e.path] {
			if err := r.checkFree(e.path, known); err != nil {
				return nil, err
			}
		}
	}
	if err := errors.Join(r.flag(ctx, "--no-assume-unchanged", from.Assumed), r.flag(ctx, "--no-skip-worktree", from.Skipped)); err != nil {
		return nil, err
	}
	for _, e := range uncommitted {
		if e.mode != modeAbsent && e.mode != modeGitlink {
			if err := dir.remove(e.path); err != nil {
				return nil, err
			}
		}
	}
	return removed, nil
}

// checkFree makes sure that only known files are at, above or below path.
func (r Repo) checkFree(path string, known map[string]bool) error {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if known[dir] {
			return nil
		}
		if info, err := os.Lstat(filepath.Join(r.Root, dir)); err == nil && !info.IsDir() {
			return fmt.Errorf("the ignored file %s %w", dir, ErrInTheWay)
		}
	}
	return filepath.WalkDir(filepath.Join(r.Root, path), func(full string, found fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(full, r.Root+"/"); err == nil && !found.IsDir() && !known[name] {
			return fmt.Errorf("the ignored file %s %w", name, ErrInTheWay)
		}
		return nil
	})
}

func includedEntries(c Checkpoint) []entry {
	entries := make([]entry, len(c.Included))
	for i, file := range c.Included {
		entries[i] = entry{path: string(file.Path), mode: file.Mode, id: file.Blob}
	}
	return entries
}

// writeChanges lays the uncommitted files over a checkout of the index.
func (r Repo) writeChanges(ctx context.Context, dir folder, c Checkpoint) error {
	changes, err := r.difference(ctx, c.Staged, c.Files)
	if err != nil {
		return err
	}
	for _, e := range changes {
		if e.oldMode != modeAbsent && (e.oldMode != modeGitlink || !exists(filepath.Join(r.Root, e.path, ".git"))) {
			if err := dir.remove(e.path); err != nil {
				return err
			}
		}
	}
	changes = slices.DeleteFunc(changes, func(e entry) bool { return e.mode == modeAbsent || e.mode == modeGitlink })
	err = r.readBlobs(ctx, append(changes, includedEntries(c)...), func(e entry, content io.Reader) error {
		return dir.create(e.path, e.mode, c.perm(e), content)
	})
	for path, perm := range c.Perms {
		if info, missing := dir.Lstat(string(path)); err == nil && missing == nil && info.Mode().IsRegular() && dir.reach(string(path)) == nil {
			err = dir.Chmod(string(path), perm.Perm())
		}
	}
	return err
}

func (c Checkpoint) perm(e entry) fs.FileMode {
	if perm, unusual := c.Perms[Path(e.path)]; unusual {
		return perm
	}
	return usualPerm(e.mode)
}

// keepIgnored puts back the files that left the checkpoint only because they
// are ignored now.
func (r Repo) keepIgnored(ctx context.Context, dir folder, removed []entry, from *Checkpoint) error {
	byPath := map[string]entry{}
	var names []string
	for _, e := range removed {
		if dir.reach(e.path) == nil && !exists(filepath.Join(r.Root, e.path)) {
			byPath[e.path], names = e, append(names, e.path)
		}
	}
	ignored, err := r.ignored(ctx, names)
	if err != nil {
		return err
	}
	kept := make([]entry, len(ignored))
	for i, path := range ignored {
		kept[i] = byPath[path]
	}
	return r.readBlobs(ctx, kept, func(e entry, content io.Reader) error {
		return dir.create(e.path, e.mode, from.perm(e), content)
	})
}

func (r Repo) setFlags(ctx context.Context, c Checkpoint) error {
	if len(c.Intended) > 0 {
		_, err := r.GitInput(ctx, pathList(c.Intended), []string{"GIT_LITERAL_PATHSPECS=1"},
			"add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
		if err != nil {
			return err
		}
	}
	return errors.Join(r.flag(ctx, "--assume-unchanged", c.Assumed), r.flag(ctx, "--skip-worktree", c.Skipped))
}

func (r Repo) flag(ctx context.Context, flag string, files []Path) error {
	if len(files) == 0 {
		return nil
	}
	_, err := r.GitInput(ctx, pathList(files), nil, "update-index", flag, "-z", "--stdin")
	return err
}

func pathList(files []Path) io.Reader {
	names := make([]string, len(files))
	for i, path := range files {
		names[i] = string(path)
	}
	return terminated(names, "\x00")
}

// SetHead checks out branch, moved to the checkpoint's commit, without touching
// the index or the files. An empty branch detaches HEAD.
func (r Repo) SetHead(ctx context.Context, c Checkpoint, branch string) error {
	const reason = "hesper: moved here"
	switch {
	case r.Plain || branch == "" && c.Head == "":
		return nil
	case branch == "":
		return r.do(ctx, "update-ref", "-m", reason, "--no-deref", "HEAD", c.Head)
	}
	if err := r.checkBranch(ctx, branch); err != nil {
		return err
	}
	if c.Head != "" {
		if err := r.do(ctx, "update-ref", "-m", reason, "refs/heads/"+branch, c.Head); err != nil {
			return err
		}
	}
	return r.do(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
}

// Standing is how a branch of this repository relates to a checkpoint's commit.
type Standing int

// A branch that is Behind, which includes absent and equal, can be moved to the
// commit without losing anything.
const (
	Behind Standing = iota
	Ahead
	Diverged
)

// Standing compares branch with head, which is empty before the first commit.
func (r Repo) Standing(ctx context.Context, branch, head string) (standing Standing, tip string, err error) {
	tip, err = r.Resolve(ctx, "refs/heads/"+branch)
	switch {
	case err != nil || tip == "" || tip == head:
		return Behind, tip, err
	case head == "":
		return Ahead, tip, nil
	}
	if behind, err := r.Contains(ctx, head, tip); err != nil || behind {
		return Behind, tip, err
	}
	if ahead, err := r.Contains(ctx, tip, head); err != nil || ahead {
		return Ahead, tip, err
	}
	return Diverged, tip, nil
}

// Discard deletes a working tree that Restore filled and that nobody has used:
// a linked worktree, or else the whole folder.
func (r Repo) Discard(ctx context.Context) error {
	if r.Linked() {
		return r.deleteWorktree(ctx)
	}
	return os.RemoveAll(r.Root)
}

// Empty deletes every file of a working tree that nobody has used.
func (r Repo) Empty() error {
	entries, err := os.ReadDir(r.Root)
	for _, entry := range entries {
		if entry.Name() != ".git" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(r.Root, entry.Name())))
		}
	}
	return err
}

// RestoreFrom fills an empty working tree with a checkpoint that was taken in
// another working tree of the same repository. It leaves out the inner
// repositories that were deleted, and their checkpoints with them.
func (r Repo) RestoreFrom(ctx context.Context, other Repo, c Checkpoint) error {
	c.Nested = maps.Clone(c.Nested)
	maps.DeleteFunc(c.Nested, func(path Path, id string) bool { return !(origin{other, ""}).holder(ctx, path, id).holds(ctx, id) })
	return r.restore(ctx, nil, c, origin{other, ""})
}
