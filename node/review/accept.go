package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/review/diff"
	"hesper/node/workspace"
)

// acceptance is what accepting some hunks does to the base and to the branch.
type acceptance struct {
	*trees
	toBase, toHead workspace.Listing
	// entangled files cannot be committed without work from before the agent began.
	entangled []string
}

func (r *Reviewer) accept(ctx context.Context, p api.AcceptHunks) (done api.Decided, err error) {
	defer r.lock(p.ID())()
	record, err := r.resting(p.ID())
	if err = cmp.Or(err, api.CheckText(p.Message)); err != nil {
		return done, err
	}
	v, err := r.unchanged(ctx, p.Reviewed)
	if err != nil {
		return done, err
	}
	if len(p.Hunks) == 0 {
		p.Hunks = v.hunkIDs()
	}
	chosen, err := v.choose(p.Hunks)
	if err = cmp.Or(err, v.calm()); err != nil {
		return done, err
	}
	a, err := v.plan(ctx, chosen)
	switch {
	case err != nil:
		return done, err
	case len(chosen) == 0 && len(a.toHead) == 0:
		return done, api.Errorf(api.NotFound, "%s has nothing to accept", record.Name)
	case len(a.entangled) > 0 && !p.Earlier:
		return done, api.Errorf(api.Exists, "in %s, the changes overlap uncommitted work from before %s began", some(a.entangled), record.Name).
			WithHint("--with-earlier commits the overlapping lines too")
	}
	base, err := v.repo.Edit(ctx, v.base, a.toBase)
	if err != nil {
		return done, err
	}
	// From here on, a caller who hangs up must not leave half of it done.
	ctx = context.WithoutCancel(ctx)
	if done.Commit, err = v.commit(ctx, a, cmp.Or(strings.TrimSpace(p.Message), a.subject(record.Name))); err != nil {
		return done, err
	}
	accepted, err := v.repo.Pin(ctx, workspace.AcceptedLabel(v.agent), base, v.first.ID, "Review: accepted so far")
	if err == nil {
		err = r.save(v, func(s *state) { s.Accepted = accepted })
	}
	if err != nil {
		return done, err
	}
	done.Hunks = len(chosen)
	if v.repo.Plain {
		done.Notes = []string{"the folder has no git repository, so nothing was committed"}
	}
	after, err := r.conclude(ctx, v, base, v.current, &done)
	if err != nil {
		return done, err
	}
	a.head, a.base = edited(a.head, a.toHead), edited(a.base, a.toBase)
	if len(a.unaccepted()) == 0 {
		done.MergeInto, err = after.mergeOffer(ctx)
	}
	return done, err
}

func (v *view) plan(ctx context.Context, chosen choice) (*acceptance, error) {
	t, err := v.trees(ctx)
	if err != nil {
		return nil, err
	}
	a := &acceptance{trees: t, toBase: workspace.Listing{}, toHead: workspace.Listing{}}
	for i := range v.files {
		if f := &v.files[i]; slices.ContainsFunc(f.Hunks, chosen.has) {
			if err := a.add(ctx, v.repo, f, chosen); err != nil {
				return nil, err
			}
		}
	}
	// A file with nothing left to review is committed as it is. That takes back
	// what the agent committed and it, or a rejection, then undid.
	base := edited(t.base, a.toBase)
	for _, path := range differing(edited(t.head, a.toHead), t.current) {
		if base[path] == t.current[path] && !t.earlier[path] {
			a.toHead[path] = t.current[path]
		}
	}
	maps.DeleteFunc(a.toHead, func(path string, o workspace.Object) bool { return v.repo.Plain || t.head[path] == o })
	return a, nil
}

func (a *acceptance) add(ctx context.Context, repo workspace.Repo, f *diff.File, chosen choice) error {
	path, wanted, err := f.With(ctx, repo, chosen.has)
	if err != nil {
		return err
	}
	a.toBase[f.OldPath] = workspace.Object{}
	a.toBase[path] = wanted
	at := f.OldPath
	if a.head[at].Absent() && !a.head[f.Path].Absent() {
		at, path = f.Path, f.Path // the agent has committed the rename
	}
	if repo.Plain || at == path && path == f.Path && a.head[at] == f.New {
		return nil
	}
	result, clean, err := carry(ctx, repo, f.Old, wanted, a.head[at])
	// Any other conflict is with the agent's own commits, which the reviewed text replaces.
	if !clean && !wanted.Absent() && a.earlier[f.OldPath] {
		a.entangled = append(a.entangled, f.Path)
	}
	a.toHead[at] = workspace.Object{}
	a.toHead[path] = result
	return err
}

func (a *acceptance) subject(agent string) string {
	return fmt.Sprintf("%s\n\nAccepted changes to %s.", api.Line(agent, 72), some(slices.Sorted(maps.Keys(a.toHead))))
}

// commit puts an acceptance on the branch, and has the index follow.
func (v *view) commit(ctx context.Context, a *acceptance, message string) (string, error) {
	if len(a.toHead) == 0 {
		return "", nil
	} else if v.now.Branch == "" {
		return "", api.Errorf(api.Usage, "%s is on no branch, where a commit is easily lost", v.repo.Root).WithHint("run `git switch -c NAME` there")
	}
	tree, err := v.repo.Edit(ctx, v.now.Head, a.toHead)
	if err != nil {
		return "", err
	}
	staged, err := a.restaged(ctx, v.repo, a.head, a.toHead)
	if err != nil {
		return "", err
	}
	for path, o := range a.toHead {
		// The agent's own staging gives way, or its next commit would undo this one.
		if _, follows := staged[path]; !follows && o == a.current[path] && !a.earlier[path] {
			staged[path] = o
		}
	}
	commit, err := v.repo.Commit(ctx, tree, message, v.now.Head)
	if err != nil {
		return "", err
	}
	// The index goes first: its lock is the likelier to be taken, and changes
	// that are staged but not committed harm nothing.
	if err := v.repo.Stage(ctx, v.now, staged); err != nil {
		return "", err
	}
	_, err = v.repo.Git(ctx, "update-ref", "-m", "hesper review: accept", "refs/heads/"+string(v.now.Branch), commit, v.now.Head)
	return commit, err
}
