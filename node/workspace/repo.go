package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ErrNotRepo says that a folder is in no git working tree.
var ErrNotRepo = errors.New("not in a git repository")

// Repo is one working tree. Its paths are absolute, with symlinks resolved.
type Repo struct {
	// Root is the top of this working tree.
	Root string
	// Main is the repository's main checkout, or its git folder if it is bare.
	// It differs from Root in a linked worktree.
	Main string
	// GitDir holds this working tree's HEAD and index; CommonDir, the objects and refs.
	GitDir, CommonDir string
	// Branch was checked out when the Repo was found. It is empty on a detached HEAD.
	Branch string
	// Plain marks a folder without git, whose checkpoints are kept elsewhere.
	Plain bool
}

// Find returns the working tree that holds dir, or ErrNotRepo.
func Find(ctx context.Context, dir string) (Repo, error) {
	if _, err := os.Stat(dir); err != nil {
		return Repo{}, err
	}
	out, err := Repo{Root: dir}.Git(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir",
		"-q", "--verify", "--symbolic-full-name", "HEAD")
	unborn := exited(err, 1)
	var failure *GitError
	if errors.As(err, &failure) && (strings.Contains(failure.Stderr, "not a git repository") || strings.Contains(failure.Stderr, "must be run in a work tree")) {
		return Repo{}, fmt.Errorf("%s: %w", dir, ErrNotRepo)
	} else if unborn {
		var ref string
		ref, err = Repo{Root: dir}.Git(ctx, "symbolic-ref", "HEAD")
		out += "\n" + ref
	}
	if err != nil {
		return Repo{}, err
	}
	paths := strings.Split(out, "\n")
	if len(paths) != 4 {
		return Repo{}, fmt.Errorf("%q: a repository's path cannot contain a line break", dir)
	}
	r := Repo{Root: paths[0], Main: paths[0], GitDir: paths[1], CommonDir: paths[2]}
	if r.Linked() {
		r.Main = strings.TrimSuffix(r.CommonDir, "/.git")
	}
	if branch, attached := strings.CutPrefix(paths[3], "refs/heads/"); attached {
		r.Branch = branch
	}
	return r, nil
}

// Linked reports whether r was made by `git worktree add`.
func (r Repo) Linked() bool { return r.GitDir != r.CommonDir }

// Resolve returns the commit that rev names, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, rev string) (string, error) {
	return r.lookup(ctx, "rev-parse", "-q", "--verify", "--end-of-options", rev+"^{commit}")
}

// Contains reports whether ancestor is commit or one of its ancestors.
func (r Repo) Contains(ctx context.Context, commit, ancestor string) (bool, error) {
	err := r.do(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Unfinished names the git operation that is in progress, such as "rebase",
// or returns "".
func (r Repo) Unfinished() string {
	for _, marker := range [][2]string{
		{"rebase-apply/applying", "git am"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
		{"sequencer", "cherry-pick or revert"}, {"BISECT_LOG", "bisect"},
	} {
		if exists(filepath.Join(r.GitDir, marker[0])) {
			return marker[1]
		}
	}
	if exists(filepath.Join(r.CommonDir, "reftable")) { // it holds these two, which are then not files
		for ref, operation := range map[string]string{"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"} {
			if r.do(context.Background(), "show-ref", "--exists", ref) == nil {
				return operation
			}
		}
	}
	return ""
}

// nested opens the repository whose root is the given path below r, if it is one.
func (r Repo) nested(ctx context.Context, path string) (Repo, bool, error) {
	dir := filepath.Join(r.Root, path)
	if !exists(filepath.Join(dir, ".git")) {
		return Repo{}, false, nil
	}
	inner, err := Find(ctx, dir)
	if errors.Is(err, ErrNotRepo) {
		return Repo{}, false, nil
	}
	return inner, err == nil && inner.Root == dir, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
