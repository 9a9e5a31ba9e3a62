package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Git's file modes.
const (
	modeAbsent  = "000000"
	modeFile    = "100644"
	modeProgram = "100755"
	modeSymlink = "120000"
	modeGitlink = "160000"
)

// change is a tracked path that differs between HEAD, the index and the disk.
type change struct {
	path             string
	staged, unstaged bool
	intended         bool // by `git add -N`
	conflicted       bool
	indexMode        string
	indexID          string
	diskMode         string
}

// status is what `git status` knows, and what it keeps quiet about.
type status struct {
	head, branch string
	changes      []change
	untracked    []string
	// repos are the submodules, and the untracked folders with a .git of their own.
	repos []string
	// assumed and skipped files are on disk, but git was told not to look at them.
	assumed, skipped []string
}

// tracked lists the tracked files whose content has to be read from disk.
func (s status) tracked() []string {
	files := slices.Concat(s.assumed, s.skipped)
	for _, c := range s.changes {
		if c.unstaged && c.diskMode != modeAbsent && c.diskMode != modeGitlink {
			files = append(files, c.path)
		}
	}
	return files
}

// toRead adds the untracked files.
func (s status) toRead() []string { return append(s.tracked(), s.untracked...) }

func (r Repo) status(ctx context.Context) (status, error) {
	var index string
	var group errgroup.Group
	group.Go(func() (err error) {
		index, err = r.Git(ctx, "ls-files", "-z", "-v", "--stage", "--sparse")
		return err
	})
	out, err := r.Git(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		"--untracked-files=all", "--ignore-submodules=dirty")
	if indexErr := group.Wait(); err == nil {
		err = indexErr
	}
	if err != nil {
		return status{}, err
	}
	s, err := parseStatus(out)
	for _, c := range s.changes {
		if c.diskMode == modeGitlink && c.indexMode != modeGitlink {
			s.repos = append(s.repos, c.path)
		}
	}
	for entry := range strings.SplitSeq(index, "\x00") {
		if entry == "" || strings.HasPrefix(entry, "H 10") {
			continue
		}
		switch _, path, _ := strings.Cut(entry, "\t"); {
		case strings.HasPrefix(entry[1:], " "+modeGitlink):
			s.repos = append(s.repos, path)
		case entry[0] == 'h':
			s.assumed = append(s.assumed, path)
		case (entry[0] == 'S' || entry[0] == 's') && !strings.HasSuffix(path, "/") && exists(filepath.Join(r.Root, path)):
			s.skipped = append(s.skipped, path)
		}
	}
	slices.Sort(s.repos)
	s.repos = slices.Compact(s.repos)
	return s, err
}

// parseStatus reads `git status --porcelain=v2 -z --branch --no-renames`.
func parseStatus(out string) (status, error) {
	var s status
	for _, entry := range records(out) {
		switch kind, rest, _ := strings.Cut(entry, " "); kind {
		case "#":
			switch key, value, _ := strings.Cut(rest, " "); {
			case key == "branch.oid" && value != "(initial)":
				s.head = value
			case key == "branch.head" && value != "(detached)":
				s.branch = value
			}
		case "?":
			if dir, isRepo := strings.CutSuffix(rest, "/"); isRepo {
				s.repos = append(s.repos, dir)
			} else {
				s.untracked = append(s.untracked, rest)
			}
		case "1":
			f := strings.SplitN(rest, " ", 8)
			if len(f) != 8 || len(f[0]) != 2 {
				return s, fmt.Errorf("git status: cannot read %q", entry)
			}
			s.changes = append(s.changes, change{
				path: f[7], staged: f[0][0] != '.', unstaged: f[0][1] != '.', intended: f[0][1] == 'A',
				indexMode: f[3], diskMode: f[4], indexID: f[6],
			})
		case "u":
			f := strings.SplitN(rest, " ", 10)
			if len(f) != 10 {
				return s, fmt.Errorf("git status: cannot read %q", entry)
			}
			s.changes = append(s.changes, change{path: f[9], unstaged: true, conflicted: true, diskMode: f[5]})
		default:
			return s, fmt.Errorf("git status: cannot read %q", entry)
		}
	}
	return s, nil
}
