package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A depot is a bare repository that receives the objects of a submodule or
// inner repository, for which there may be no working tree yet.
func (r Repo) depot(path string) Repo {
	return bare(filepath.Join(r.CommonDir, "hesper", fmt.Sprintf("%.10x.git", sha256.Sum256([]byte(path)))))
}

func (r Repo) depots() []Repo {
	entries, _ := os.ReadDir(filepath.Join(r.CommonDir, "hesper"))
	depots := make([]Repo, len(entries))
	for i, entry := range entries {
		depots[i] = bare(filepath.Join(r.CommonDir, "hesper", entry.Name()))
	}
	return depots
}

func bare(dir string) Repo { return Repo{Root: dir, Main: dir, GitDir: dir, CommonDir: dir} }

// openDepot makes the depot for a part, and fills it from this working tree's
// own copy of that repository, so that less has to travel.
func (r Repo) openDepot(ctx context.Context, p Part) (Repo, error) {
	depot := r.depot(string(p.Path))
	if !exists(filepath.Join(depot.Root, "config")) {
		if err := initRepo(ctx, depot.Root, p.Checkpoint, "--bare"); err != nil {
			return Repo{}, err
		}
		if err := depot.addRemotes(ctx, p.Remotes); err != nil {
			return Repo{}, err
		}
	}
	if own, ok, _ := r.nested(ctx, string(p.Path)); ok {
		// Whatever this does not get, the other machine sends.
		_ = depot.fetchLocal(ctx, own, "+HEAD:refs/seed")
	}
	return depot, nil
}

// initRepo makes a repository whose object ids are of the same kind as like.
func initRepo(ctx context.Context, dir, like string, flags ...string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	format := "--object-format=sha1"
	if len(like) == sha256.Size*2 {
		format = "--object-format=sha256"
	}
	return Repo{Root: dir}.do(ctx, append([]string{"init", "-q", format}, flags...)...)
}

func (r Repo) fetchLocal(ctx context.Context, from Repo, refspec string) error {
	_, err := r.run(ctx, call{
		args:   []string{"fetch", "-q", "--no-tags", "--update-shallow", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", from.GitDir, refspec},
		config: []string{"protocol.file.allow=always", "protocol.version=2"},
	})
	return errors.Join(err, r.copyLFS(ctx, from))
}

// restoreInner restores the submodule or inner repository at path, making it
// first if need be.
func (r Repo) restoreInner(ctx context.Context, dir folder, path Path, outerFrom *Checkpoint, id string, source origin) error {
	if err := dir.reach(string(path) + "/file"); err != nil {
		return err
	}
	depot := source.holder(ctx, path, id)
	if !exists(depot.Root) {
		return ErrNoCheckpoint
	}
	inner, from, err := r.openInner(ctx, path, outerFrom, depot, id)
	if err != nil {
		return err
	}
	if err := inner.fetchLocal(ctx, depot, "+"+id+":"+Ref("restored")); err != nil {
		return err
	}
	to, err := inner.loadOne(ctx, id)
	if err != nil {
		return err
	}
	if err := inner.restore(ctx, from, to, origin{source.outer, source.prefix + string(path) + "/"}); err != nil {
		return err
	}
	branch := string(to.Branch)
	if standing, _, err := inner.Standing(ctx, branch, to.Head); err != nil {
		return err
	} else if standing != Behind {
		branch = ""
	}
	return inner.SetHead(ctx, to, branch)
}

// holder is the repository that has an inner checkpoint, if any does.
func (o origin) holder(ctx context.Context, path Path, id string) Repo {
	if own, ok, _ := o.outer.nested(ctx, o.prefix+string(path)); ok && own.holds(ctx, id) {
		return own
	}
	return o.outer.depot(o.prefix + string(path))
}

func (r Repo) holds(ctx context.Context, id string) bool {
	found, _ := r.present(ctx, []string{id})
	return len(found) > 0
}

// openInner returns the inner repository and the state that it is in.
func (r Repo) openInner(ctx context.Context, path Path, outerFrom *Checkpoint, depot Repo, like string) (Repo, *Checkpoint, error) {
	inner, ok, err := r.nested(ctx, string(path))
	if err != nil {
		return Repo{}, nil, err
	}
	if ok {
		if outerFrom == nil || outerFrom.Nested[path] == "" {
			return Repo{}, nil, fmt.Errorf("a repository %w", ErrInTheWay)
		}
		from, err := inner.loadOne(ctx, outerFrom.Nested[path])
		return inner, &from, err
	}
	root := filepath.Join(r.Root, string(path))
	if left, _ := os.ReadDir(root); len(left) > 0 {
		return Repo{}, nil, fmt.Errorf("the file %s %w", left[0].Name(), ErrInTheWay)
	}
	remotes, err := depot.remotes(ctx)
	if err != nil {
		return Repo{}, nil, err
	}
	if err := initRepo(ctx, root, like); err != nil {
		return Repo{}, nil, err
	}
	if inner, err = Find(ctx, root); err != nil {
		return Repo{}, nil, err
	}
	// This fails for an inner repository that is not a submodule, which needs nothing.
	_, _ = r.GitInput(ctx, nil, []string{"GIT_LITERAL_PATHSPECS=1"}, "submodule", "-q", "init", "--", string(path))
	return inner, nil, inner.addRemotes(ctx, remotes)
}
