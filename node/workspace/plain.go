package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
