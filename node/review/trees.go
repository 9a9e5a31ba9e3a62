package review

import (
	"context"
	"maps"
	"slices"

	"hesper/node/workspace"
)

// trees has every version of the files that a decision weighs. It leaves out
// those that are the same in all.
type trees struct {
	// firstHead and start are from before the agent began: what was committed,
	// and what was on disk.
	firstHead, start workspace.Listing
	base, current    workspace.Listing
	head, index      workspace.Listing
	// earlier has the files with work from before the agent began that is still uncommitted.
	earlier map[string]bool
}

func (v *view) trees(ctx context.Context) (*trees, error) {
	l, err := v.repo.Versions(ctx, v.current, v.base, v.start, v.first.Head, v.now.Head, v.now.Staged)
	if err != nil {
		return nil, err
	}
	t := &trees{current: l[0], base: l[1], start: l[2], firstHead: l[3], head: l[4], index: l[5], earlier: map[string]bool{}}
	for _, path := range differing(t.firstHead, t.start) {
		before, head := t.firstHead[path], t.head[path]
		with, _, err := carry(ctx, v.repo, before, t.start[path], head)
		if err != nil {
			return nil, err
		}
		t.earlier[path] = with != head && (head.Absent() || !before.Absent())
	}
	for _, path := range v.unread() {
		t.earlier[string(path)] = true
	}
	return t, nil
}

// differing lists the paths at which two listings differ.
func differing(a, b workspace.Listing) (paths []string) {
	for path, o := range a {
		if b[path] != o {
			paths = append(paths, path)
		}
	}
	for path, o := range b {
		if _, both := a[path]; !both && !o.Absent() {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func edited(listing, edits workspace.Listing) workspace.Listing {
	listing = maps.Clone(listing)
	maps.Copy(listing, edits)
	return listing
}

// unaccepted lists the files in which the branch's commits hold something that
// is not accepted: it waits for review, or was rejected, or undone by the agent.
func (t *trees) unaccepted() []string {
	return slices.DeleteFunc(differing(t.firstHead, t.head), func(path string) bool {
		// A commit leaves earlier work out, so there it need not equal the base.
		return t.head[path] == t.base[path] || t.earlier[path] && t.base[path] == t.current[path] && t.base[path] != t.start[path]
	})
}

// carry makes the change from one object to another to a third, ours. Where
// that has a change of its own in the same place, it loses it and clean is false.
func carry(ctx context.Context, repo workspace.Repo, from, to, ours workspace.Object) (result workspace.Object, clean bool, err error) {
	switch {
	case ours == from || ours == to:
		return to, true, nil
	case from == to:
		return ours, true, nil
	case !from.Regular() || !to.Regular() || !ours.Regular():
		return to, false, nil
	}
	if result.Mode = ours.Mode; from.Mode != to.Mode {
		result.Mode = to.Mode
	}
	result.ID, clean, err = repo.Combine(ctx, from, ours, to)
	return result, clean, err
}

// restaged returns the edits that make the index follow a change, wherever
// that costs nothing else that is staged.
func (t *trees) restaged(ctx context.Context, repo workspace.Repo, from, edits workspace.Listing) (workspace.Listing, error) {
	staged := workspace.Listing{}
	for path, to := range edits {
		o, clean, err := carry(ctx, repo, from[path], to, t.index[path])
		if err != nil {
			return nil, err
		} else if clean && o != t.index[path] {
			staged[path] = o
		}
	}
	return staged, nil
}
