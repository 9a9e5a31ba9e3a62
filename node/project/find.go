package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/workspace"
)

const maxName = 80

// IsFolder reports whether a reference to a project is a path, not a name.
func IsFolder(ref string) bool {
	return filepath.IsAbs(ref) || ref == "~" || strings.HasPrefix(ref, "~/")
}

// Named finds a project by id or name. Of several with one name it takes the
// one that a machine has.
func (r *Registry) Named(name string, on api.MachineID) (api.Project, error) {
	if p, ok := r.Get(name); ok {
		return p, nil
	}
	named := slices.DeleteFunc(r.List(), func(p api.Project) bool { return p.Name != name })
	if there := slices.DeleteFunc(slices.Clone(named), func(p api.Project) bool { return p.Paths[on] == "" }); len(there) > 0 {
		named = there
	}
	switch len(named) {
	case 0:
		return api.Project{}, api.Errorf(api.NotFound, "no project or folder named %q", name).WithHint("`hesperctl projects ls` lists the projects")
	case 1:
		return named[0], nil
	}
	return api.Project{}, api.Errorf(api.Ambiguous, "%d projects are named %q", len(named), name).
		WithHint("give its folder, or its id from `hesperctl projects ls`")
}

// Folder checks that dir is a folder here, and resolves ~ and links in it.
func (r *Registry) Folder(dir string) (string, error) {
	if !IsFolder(dir) {
		return "", api.Errorf(api.Usage, "%q is not an absolute path", dir)
	}
	resolved, err := filepath.EvalSymlinks(r.paths.Expand(dir))
	if err != nil {
		return "", api.Errorf(api.NotFound, "no folder %s: %w", dir, errors.Unwrap(err))
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", api.Errorf(api.Usage, "%s is not a folder", dir)
	}
	return resolved, nil
}

// Place is a folder on this machine, and the project it belongs to.
type Place struct {
	Project api.Project
	Dir     string
	// Repo is the working tree around Dir. Its Root is Dir if Plain is set.
	Repo workspace.Repo
}

// Subdir is Dir relative to the top of its working tree.
func (p Place) Subdir() string {
	rel, _ := filepath.Rel(p.Repo.Root, p.Dir)
	return rel
}

func (r *Registry) survey(ctx context.Context, dir string) (Place, error) {
	dir, err := r.Folder(dir)
	if err != nil {
		return Place{}, err
	}
	repo, err := workspace.Find(ctx, dir)
	if errors.Is(err, workspace.ErrNotRepo) {
		repo, err = workspace.Repo{Root: dir, Main: dir, Plain: true}, nil
	}
	return Place{Dir: dir, Repo: repo}, err
}

func identify(ctx context.Context, repo workspace.Repo) (workspace.Identity, error) {
	if repo.Plain {
		return workspace.Identity{}, nil
	}
	return repo.Identity(ctx)
}

func (r *Registry) identity(id string) workspace.Identity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return workspace.Identity{Remote: r.shared[id]["remote"], Root: r.shared[id]["root"]}
}

// At returns the place of a folder, whose project it registers if it is new.
func (r *Registry) At(ctx context.Context, dir string) (Place, error) {
	place, err := r.survey(ctx, dir)
	if err != nil {
		return place, err
	}
	r.adding.Lock()
	defer r.adding.Unlock()
	all, main := r.List(), place.Repo.Main
	at := slices.IndexFunc(all, func(p api.Project) bool { return p.Path == main })
	if at >= 0 && (place.Repo.Plain || r.identity(all[at].ID).Key() != "") {
		place.Project = all[at]
		return place, nil
	}
	identity, err := identify(ctx, place.Repo)
	if err != nil {
		return place, err
	}
	if at < 0 && identity.Key() != "" {
		at = slices.IndexFunc(all, func(p api.Project) bool { return identity.Same(r.identity(p.ID)) })
	}
	sum := sha256.Sum256([]byte(cmp.Or(identity.Key(), string(r.self)+main)))
	hint := api.ProjectHint{ID: hex.EncodeToString(sum[:6]), Name: filepath.Base(main), Remote: identity.Remote, Root: identity.Root}
	if at >= 0 {
		hint.ID = all[at].ID
		if _, err := r.Folder(all[at].Path); err == nil {
			main = all[at].Path // a second clone does not displace the first
		}
	}
	place.Project, err = r.Register(hint, main)
	return place, err
}

// Register says that dir is this machine's copy of a project, which need not
// be known here yet.
func (r *Registry) Register(hint api.ProjectHint, dir string) (api.Project, error) {
	if hint.ID == "" || api.Slug(hint.ID) != hint.ID {
		return api.Project{}, api.Errorf(api.Usage, "%.80q is not a project's id", hint.ID)
	}
	known := r.identity(hint.ID)
	err := cmp.Or(r.keep(hint.ID, "path", dir), r.share(hint.ID, fields{
		"name":   cmp.Or(r.Name(hint.ID), api.Line(hint.Name, maxName), hint.ID),
		"remote": cmp.Or(known.Remote, hint.Remote), "root": cmp.Or(known.Root, hint.Root),
		"path/" + string(r.self): dir,
	}))
	p, _ := r.Get(hint.ID)
	return p, err
}

// Hint describes a project to a machine that may not know that it has it.
func (r *Registry) Hint(p api.Project) api.ProjectHint {
	identity := r.identity(p.ID)
	hint := api.ProjectHint{ID: p.ID, Name: p.Name, Remote: identity.Remote, Root: identity.Root}
	if p.Path == "" {
		return hint
	}
	home, _ := r.Folder("~")
	if rel, err := filepath.Rel(home, p.Path); err == nil && filepath.IsLocal(rel) {
		hint.Folders = append(hint.Folders, "~/"+rel)
	} else {
		hint.Folders = append(hint.Folders, p.Path)
	}
	return hint
}

// Locate returns this machine's folder of a project. It takes over a copy that
// it finds where the hint says, or in the project root.
func (r *Registry) Locate(ctx context.Context, hint api.ProjectHint) (string, error) {
	if p, _ := r.Get(hint.ID); p.Path != "" {
		if dir, err := r.Folder(p.Path); err == nil {
			return dir, nil
		}
	}
	want := workspace.Identity{Remote: hint.Remote, Root: hint.Root}
	folders := slices.Clone(hint.Folders)
	if want.Key() != "" {
		folders = append(folders, r.Destination(hint.Name))
	}
	for _, dir := range folders {
		place, err := r.survey(ctx, dir)
		if err != nil || place.Dir != place.Repo.Root {
			continue
		}
		if have, err := identify(ctx, place.Repo); err == nil && (have == want || have.Same(want)) {
			_, err := r.Register(hint, place.Repo.Main)
			return place.Repo.Main, err
		}
	}
	return "", api.Errorf(api.NotFound, "that machine does not have the project %s", hint.Name).
		WithHint("`hesperctl projects add DIR --machine NAME` says where it is")
}

// Destination is where a project of that name lands in the project root.
func (r *Registry) Destination(name string) string {
	return filepath.Join(r.paths.Projects, folderName(name))
}

// WorktreePath returns a free path for a new worktree of a project.
func (r *Registry) WorktreePath(project, task string) string {
	return workspace.FreePath(filepath.Join(r.paths.Worktrees, folderName(project), folderName(task)))
}

func folderName(name string) string {
	return cmp.Or(strings.TrimLeft(strings.ReplaceAll(api.Line(name, maxName), "/", "-"), ".-"), "project")
}
