package history

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/history/index"
	"hesper/node/project"
	"hesper/node/workspace"
)

// policy is the projects and folders that are not indexed, and not shared.
type policy struct {
	Exclude, Private []string
}

func (s *shared) policy() policy {
	resolve := func(patterns []string) (all []string) {
		for _, pattern := range patterns {
			if project.IsFolder(pattern) {
				pattern = filepath.Clean(s.Paths.Expand(pattern))
				if resolved, err := filepath.EvalSymlinks(pattern); err == nil && resolved != pattern {
					all = append(all, resolved)
				}
			}
			all = append(all, pattern)
		}
		return all
	}
	now := s.Settings.Get()
	return policy{resolve(now.HistoryExclude), resolve(now.HistoryPrivate)}
}

func (p policy) equal(o policy) bool {
	return slices.Equal(p.Exclude, o.Exclude) && slices.Equal(p.Private, o.Private)
}

// covers reports whether a pattern names a project that the copy has been in, or
// a folder that holds its own or, for a worktree, its repository.
func covers(patterns []string, c *index.Copy) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		names := func(p index.Place) bool {
			if filepath.IsAbs(pattern) {
				return within(p.Dir, pattern) || within(p.Root, pattern)
			}
			return pattern != "" && (strings.EqualFold(pattern, p.Project) || pattern == p.ProjectID || strings.EqualFold(pattern, filepath.Base(p.Root)))
		}
		return names(c.Place) || slices.ContainsFunc(c.Earlier, names)
	})
}

// placer says which project a conversation's folder belongs to. It registers
// none: looking at History must not fill the list of projects.
type placer struct {
	*shared
	roots map[string]string
}

func (p *placer) place(ctx context.Context, c *index.Copy, dir string) {
	if dir == "" || dir == c.Dir {
		return
	}
	if c.Dir != "" && len(c.Earlier) < maxDepth && !slices.Contains(c.Earlier, c.Place) {
		c.Earlier = append(c.Earlier, c.Place)
	}
	root, known := p.roots[dir]
	if !known {
		root = p.rootOf(ctx, dir)
		p.roots[dir] = root
	}
	c.Dir, c.Root, c.Project, c.ProjectID = api.Clip(dir, maxPath), root, api.Line(filepath.Base(root), maxName), ""
	longest := 0
	for _, candidate := range p.Projects.List() {
		// A folder that is gone may have been inside a project; one that exists says for itself.
		if (candidate.Path == root || root == dir && within(dir, candidate.Path) && !p.exists(dir)) && len(candidate.Path) > longest {
			c.Root, c.Project, c.ProjectID, longest = candidate.Path, candidate.Name, candidate.ID, len(candidate.Path)
		}
	}
}

func (s *shared) exists(dir string) bool {
	_, err := s.Projects.Folder(dir)
	return err == nil
}

func (p *placer) rootOf(ctx context.Context, dir string) string {
	if p.exists(dir) {
		if repo, err := workspace.Find(ctx, dir); err == nil {
			return repo.Main
		}
	} else if rest, removed := strings.CutPrefix(dir, p.Paths.Worktrees+"/"); removed {
		name, _, _ := strings.Cut(rest, "/")
		if known, err := p.Projects.Named(name, p.self); err == nil && known.Path != "" {
			return known.Path
		}
		return filepath.Join(p.Paths.Worktrees, name)
	}
	return dir
}
