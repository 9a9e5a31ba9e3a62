package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

var (
	// ErrBranchName says that git does not accept a name for a branch.
	ErrBranchName = errors.New("not a valid branch name")
	// ErrBranchBusy says that a branch is checked out in another working tree.
	ErrBranchBusy = errors.New("already checked out")
)

// AddWorktree checks branch out at path, which must not exist, and copies the
// .worktreeinclude files of r into it. A branch that exists, here or on one
// remote, is used as it is; any other starts at r's HEAD.
func (r Repo) AddWorktree(ctx context.Context, path, branch string) (Repo, error) {
	if err := r.checkBranch(ctx, branch); err != nil {
		return Repo{}, err
	}
	if at, err := r.CheckedOut(ctx, branch); err != nil {
		return Repo{}, err
	} else if at != "" {
		return Repo{}, fmt.Errorf("branch %s is %w in %s", branch, ErrBranchBusy, at)
	}
	if err := r.checkOut(ctx, path, branch); err != nil {
		return Repo{}, err
	}
	added, err := Find(ctx, path)
	if err != nil {
		return Repo{}, err
	}
	added.settle(ctx)
	return added, r.copyIncluded(ctx, added)
}

func (r Repo) checkOut(ctx context.Context, path, branch string) error {
	known, err := r.Git(ctx, "for-each-ref", "--format=%(refname)", "refs/heads/"+branch, "refs/remotes/*/"+branch)
	if err != nil {
		return err
	}
	head, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	args := []string{"worktree", "add", "-q", "-b", branch, "--", path}
	switch refs := strings.Fields(known); {
	case len(refs) > 0 && refs[0] == "refs/heads/"+branch:
		args = []string{"worktree", "add", "-q", "--", path, branch}
	case len(refs) == 1 && strings.HasPrefix(refs[0], "refs/remotes/"):
		args = append(args, refs[0])
	case head == "":
		added, err := r.AddEmptyWorktree(ctx, path)
		if err != nil {
			return err
		}
		return added.do(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
	}
	_, err = r.run(ctx, call{args: args, config: []string{"checkout.workers=0"}, hooks: true})
	return err
}

// AddEmptyWorktree adds a worktree with no files and no branch, for Restore to fill.
func (r Repo) AddEmptyWorktree(ctx context.Context, path string) (Repo, error) {
	tree, err := r.Git(ctx, "mktree")
	if err != nil {
		return Repo{}, err
	}
	commit, err := r.run(ctx, call{
		args:   []string{"commit-tree", "--no-gpg-sign", "-m", "Empty", tree},
		config: []string{"user.name=" + authorName, "user.email=" + authorEmail},
	})
	if err != nil {
		return Repo{}, err
	}
	if err := r.do(ctx, "worktree", "add", "-q", "--detach", "--no-checkout", "--", path, strings.TrimSpace(commit)); err != nil {
		return Repo{}, err
	}
	return Find(ctx, path)
}

// The author of the commits that Hesper makes for itself.
const (
	authorName  = "Hesper"
	authorEmail = "hesper@localhost"
)

func (r Repo) checkBranch(ctx context.Context, branch string) error {
	err := r.do(ctx, "check-ref-format", "refs/heads/"+branch)
	if exited(err, 1) || branch == "HEAD" || strings.HasPrefix(branch, "-") {
		return fmt.Errorf("%q is %w", branch, ErrBranchName)
	}
	return err
}

// CheckedOut returns the working tree that has branch checked out, or "".
func (r Repo) CheckedOut(ctx context.Context, branch string) (string, error) {
	out, err := r.Git(ctx, "worktree", "list", "--porcelain")
	var path string
	for line := range strings.SplitSeq(out, "\n") {
		if at, ok := strings.CutPrefix(line, "worktree "); ok {
			path = at
		} else if line == "branch refs/heads/"+branch {
			return path, nil
		}
	}
	return "", err
}

// FreeBranch returns name, or the first of name-2, name-3... that no branch has.
func (r Repo) FreeBranch(ctx context.Context, name string) (string, error) {
	out, err := r.Git(ctx, "for-each-ref", "--format=%(refname:strip=2)/", "refs/heads")
	return firstFree(name, func(try string) bool { return strings.Contains("\n"+out, "\n"+try+"/") }), err
}

// FreePath returns path, or the first of path-2, path-3... that does not exist.
func FreePath(path string) string { return firstFree(path, exists) }

func firstFree(name string, taken func(string) bool) string {
	try := name
	for n := 2; taken(try); n++ {
		try = name + "-" + strconv.Itoa(n)
	}
	return try
}

// RemoveWorktree deletes a linked worktree unless it holds the only copy of
// anything, in which case the error is a *Holdings. Its branch stays.
func (r Repo) RemoveWorktree(ctx context.Context) error {
	if !r.Linked() {
		return fmt.Errorf("%s is a main checkout, not a worktree", r.Root)
	}
	held, err := r.Holdings(ctx)
	if err != nil {
		return err
	}
	if !held.Empty() {
		return held
	}
	return r.deleteWorktree(ctx)
}

func (r Repo) deleteWorktree(ctx context.Context) error {
	return Repo{Root: r.Main}.do(ctx, "worktree", "remove", "--force", "--", r.Root)
}

// included lists the ignored files that .worktreeinclude asks for.
func (r Repo) included(ctx context.Context) ([]string, error) {
	if !exists(filepath.Join(r.Root, ".worktreeinclude")) {
		return nil, nil
	}
	out, err := r.Git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude")
	if err != nil {
		return nil, err
	}
	var files []string
	for _, path := range records(out) {
		if !strings.HasSuffix(path, "/") {
			files = append(files, path)
		}
	}
	return r.ignored(ctx, files)
}

// ignored returns those of paths that git ignores.
func (r Repo) ignored(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// "./" keeps a leading colon from being read as pathspec magic.
	literal := make([]string, len(paths))
	for i, path := range paths {
		literal[i] = "./" + path
	}
	out, err := r.GitInput(ctx, terminated(literal, "\x00"), nil, "check-ignore", "-z", "--stdin", "--no-index")
	if exited(err, 1) {
		return nil, nil
	}
	found := records(out)
	for i, path := range found {
		found[i] = strings.TrimPrefix(path, "./")
	}
	return found, err
}

func (r Repo) copyIncluded(ctx context.Context, to Repo) error {
	paths, err := r.included(ctx)
	if err != nil {
		return err
	}
	folder, err := openFolder(to.Root)
	if err != nil {
		return err
	}
	defer folder.Close()
	for _, path := range paths {
		file, err := openFile(filepath.Join(r.Root, path))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		err = folder.create(path, file.mode, file.perm, file)
		file.Close()
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}
