package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// buildOutput names the folders and files that tools make again on demand.
var buildOutput = []string{
	"node_modules", "target", "build", "dist", ".build", "DerivedData", ".next", ".nuxt", ".svelte-kit", ".turbo",
	".parcel-cache", ".gradle", ".venv", "venv", ".tox", "__pycache__", ".pytest_cache", ".mypy_cache",
	".ruff_cache", ".zig-cache", ".dart_tool", ".DS_Store",
}

// Holdings is what a working tree holds that exists nowhere else.
type Holdings struct {
	// Files are changed, untracked, or ignored and neither build output nor a
	// copy of the main checkout's file.
	Files []string `json:"files,omitempty"`
	// Commits counts those on no other branch, tag or remote.
	Commits int `json:"commits,omitempty"`
	// Unfinished is a git operation in progress.
	Unfinished string `json:"unfinished,omitempty"`
}

// Empty reports whether deleting the working tree would lose nothing.
func (h *Holdings) Empty() bool { return len(h.Files) == 0 && h.Commits == 0 && h.Unfinished == "" }

// String reads like "2 uncommitted files (a.go, b.go) and 1 unpushed commit".
func (h *Holdings) String() string {
	var parts []string
	if n := len(h.Files); n > 0 {
		names := strings.Join(h.Files[:min(n, 3)], ", ")
		if n > 3 {
			names += ", ..."
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", counted(n, "uncommitted file"), names))
	}
	if h.Commits > 0 {
		parts = append(parts, counted(h.Commits, "unpushed commit"))
	}
	if h.Unfinished != "" {
		parts = append(parts, "an unfinished "+h.Unfinished)
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, " and ")
}

func (h *Holdings) Error() string { return "the worktree holds " + h.String() }

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Holdings looks through r and the repositories inside it.
func (r Repo) Holdings(ctx context.Context) (*Holdings, error) {
	held := new(Holdings)
	err := r.addHoldings(ctx, held, "")
	slices.Sort(held.Files)
	held.Files = slices.Compact(held.Files)
	return held, err
}

func (r Repo) addHoldings(ctx context.Context, held *Holdings, prefix string) error {
	s, err := r.status(ctx)
	if err != nil {
		return err
	}
	files, err := r.ownIgnored(ctx)
	if err != nil {
		return err
	}
	for _, c := range s.changes {
		files = append(files, c.path)
	}
	for _, path := range slices.Concat(s.assumed, s.skipped) {
		onDisk, _ := r.Git(ctx, "hash-object", "--", path)
		if indexed, _ := r.Git(ctx, "rev-parse", ":0:"+path); onDisk != indexed {
			files = append(files, path)
		}
	}
	for _, path := range append(files, s.untracked...) {
		held.Files = append(held.Files, prefix+path)
	}
	if operation := r.Unfinished(); operation != "" {
		held.Unfinished = operation
	}
	// An inner repository goes with the worktree, its branches and stash too.
	commits := []string{"HEAD", "--not", "--exclude=" + s.branch, "--branches", "--tags", "--remotes"}
	if prefix != "" {
		commits = []string{"--exclude=" + refPrefix + "*", "--exclude=refs/tags/*", "--all", "--not", "--remotes"}
	}
	out, err := r.Git(ctx, slices.Concat([]string{"rev-list", "--count", "--ignore-missing"}, commits, []string{"--"})...)
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(out)
	held.Commits += n
	for _, path := range s.repos {
		inner, ok, err := r.nested(ctx, path)
		if ok {
			err = inner.addHoldings(ctx, held, prefix+path+"/")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ownIgnored lists ignored files that are not build output and that the main
// checkout does not have as they are. One file stands for its ignored folder.
func (r Repo) ownIgnored(ctx context.Context) ([]string, error) {
	ignored, err := r.Ignored(ctx)
	if err != nil {
		return nil, err
	}
	var own []string
	for _, top := range ignored {
		err := filepath.WalkDir(filepath.Join(r.Root, top), func(full string, entry fs.DirEntry, err error) error {
			path := strings.TrimPrefix(full, r.Root+"/")
			switch {
			case err != nil:
				return err
			case slices.Contains(buildOutput, entry.Name()) && entry.IsDir():
				return fs.SkipDir
			case entry.IsDir() || entry.Name() == ".DS_Store":
				return nil
			case r.Linked() && bytes.Equal(digest(full), digest(filepath.Join(r.Main, path))):
				return nil
			}
			own = append(own, path)
			return fs.SkipAll
		})
		if err != nil {
			return nil, err
		}
	}
	return own, nil
}

// digest hashes a file's content. That of an unreadable file equals no other's.
func digest(path string) []byte {
	f, err := openFile(path)
	if err != nil {
		return []byte(path)
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return []byte(path)
	}
	return hash.Sum(nil)
}
