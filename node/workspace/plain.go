package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Open is Find, except that a folder without git becomes a Plain working tree
// whose checkpoints are kept below stateDir. The folder itself gains nothing.
func Open(ctx context.Context, dir, stateDir string) (Repo, error) {
	r, err := Find(ctx, dir)
	if errors.Is(err, ErrNotRepo) {
		return OpenPlain(ctx, dir, stateDir)
	}
	return r, err
}

// OpenPlain treats dir as a folder without git, whatever it is inside of.
func OpenPlain(ctx context.Context, dir, stateDir string) (Repo, error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Repo{}, err
	}
	store := filepath.Join(stateDir, fmt.Sprintf("%.10x.git", sha256.Sum256([]byte(root))))
	r := Repo{Root: root, Main: root, GitDir: store, CommonDir: store, Plain: true}
	exclude := filepath.Join(store, "info", "exclude")
	if exists(exclude) {
		return r, nil
	}
	if err := initRepo(ctx, store, "", "--bare", "--template="); err != nil {
		return Repo{}, err
	}
	if err := errors.Join(r.do(ctx, "config", "core.excludesFile", os.DevNull), os.MkdirAll(filepath.Dir(exclude), 0o700)); err != nil {
		return Repo{}, err
	}
	return r, os.WriteFile(exclude, []byte(".DS_Store\n"+strings.Join(buildOutput, "/\n")+"/\n"), 0o600)
}

// Ignored lists the topmost ignored files and folders, which no checkpoint holds.
func (r Repo) Ignored(ctx context.Context) ([]string, error) {
	out, err := r.Git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return records(out), err
}

// Sibling returns another plain folder that shares r's checkpoints, for Restore to fill.
func (r Repo) Sibling(dir string) (Repo, error) {
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		r.Root, err = filepath.EvalSymlinks(dir)
	}
	r.Main = r.Root
	return r, err
}

// Rename moves a main checkout, or a plain folder with its checkpoints, to a
// path that does not exist. It can be repeated after a crash.
func (r Repo) Rename(ctx context.Context, to string) (Repo, error) {
	if exists(r.Root) {
		if err := os.Rename(r.Root, to); err != nil {
			return Repo{}, err
		}
	}
	if !r.Plain {
		return Find(ctx, to)
	}
	moved, err := OpenPlain(ctx, to, filepath.Dir(r.GitDir))
	if err != nil || !exists(r.GitDir) {
		return moved, err
	}
	// An earlier folder at that path may have left checkpoints, which stay.
	if err := moved.fetchLocal(ctx, r, "+"+refPrefix+"*:"+refPrefix+"*"); err != nil {
		return moved, err
	}
	for _, depot := range r.depots() {
		kept := filepath.Join(moved.GitDir, "hesper", filepath.Base(depot.Root))
		err = errors.Join(err, os.MkdirAll(filepath.Dir(kept), 0o700), os.RemoveAll(kept), os.Rename(depot.Root, kept))
	}
	return moved, errors.Join(err, os.RemoveAll(r.GitDir))
}

// Compact lets git free the space of dropped checkpoints where no git command
// of the user's ever would.
func (r Repo) Compact(ctx context.Context) error {
	if !r.Plain {
		return nil
	}
	store := bare(r.GitDir)
	if refs, err := store.Git(ctx, "for-each-ref", "--count=1"); err != nil {
		return err
	} else if refs == "" {
		return os.RemoveAll(r.GitDir)
	}
	return store.do(ctx, "gc", "--quiet")
}

// Small reports whether a plain folder has at most so many entries and bytes,
// build output aside. It gives up as soon as it has not.
func Small(dir string, entries int, bytes int64) bool {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() && slices.Contains(buildOutput, entry.Name()) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			bytes -= info.Size()
		}
		if entries--; entries < 0 || bytes < 0 {
			return ErrTooLarge
		}
		return nil
	}) == nil
}
