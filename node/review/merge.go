package review

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"hesper/node/api"
	"hesper/node/workspace"
)

// baseBranch is where an agent's branch goes by default: the branch of the main
// checkout, or else the one that the agent began on. It is empty if there is no other.
func (v *view) baseBranch(ctx context.Context) string {
	base := string(v.first.Branch)
	if v.repo.Linked() {
		main, _ := workspace.Find(ctx, v.repo.Main) // a bare repository has no such branch
		base = main.Branch
	}
	if v.now.Branch == "" || base == string(v.now.Branch) {
		return ""
	}
	return base
}

// mergeOffer is the base branch, if that lacks some of the agent's commits.
func (v *view) mergeOffer(ctx context.Context) (string, error) {
	base := v.baseBranch(ctx)
	if base == "" || v.now.Head == "" {
		return "", nil
	}
	tip, err := v.repo.Resolve(ctx, "refs/heads/"+base)
	if err != nil || tip == "" {
		return "", err
	}
	if merged, err := v.repo.Contains(ctx, tip, v.now.Head); merged || err != nil {
		return "", err
	}
	return base, nil
}

// nextStep says what remains to be done with a branch whose diff is empty.
func (v *view) nextStep(ctx context.Context, page *api.Diff) error {
	a, err := v.plan(ctx, nil)
	if err != nil {
		return err
	}
	if page.Uncommitted = len(a.toHead) > 0; len(a.unaccepted()) == 0 {
		page.MergeInto, err = v.mergeOffer(ctx)
	}
	return err
}

func (r *Reviewer) merge(ctx context.Context, p api.MergeBranch) (done api.Merged, err error) {
	defer r.lock(p.ID())()
	v, err := r.look(ctx, p.ID(), readAnew)
	if err != nil {
		return done, err
	}
	if done.Branch, done.Into = string(v.now.Branch), p.Into; p.Into == "" {
		done.Into = v.baseBranch(ctx)
	}
	if done.Branch == "" || v.now.Head == "" || done.Into == "" || done.Into == done.Branch {
		return done, api.Errorf(api.Usage, "the work in %s is not on a branch apart from its base", v.repo.Root).WithHint("--into names another branch")
	}
	tip, err := v.repo.Git(ctx, "show-ref", "--verify", "--hash", "refs/heads/"+done.Into)
	if err != nil {
		return done, api.Errorf(api.NotFound, "there is no branch %.200q", done.Into)
	}
	t, err := v.trees(ctx)
	if err != nil {
		return done, err
	}
	if paths := t.unaccepted(); len(paths) > 0 {
		return done, api.Errorf(api.Busy, "%s has commits that are not accepted, in %s", done.Branch, some(paths)).
			WithHint("see `hesperctl review diff %s`, then accept", v.agent)
	}
	if merged, err := v.repo.Contains(ctx, tip, v.now.Head); merged || err != nil {
		return done, err
	}
	if done.Commit, err = v.mergeCommit(ctx, tip, done); err != nil {
		return done, err
	}
	return done, v.advance(context.WithoutCancel(ctx), done.Into, tip, done.Commit)
}

// mergeCommit returns a commit that has both tip and the agent's branch. It touches no file.
func (v *view) mergeCommit(ctx context.Context, tip string, m api.Merged) (string, error) {
	if ahead, err := v.repo.Contains(ctx, v.now.Head, tip); ahead || err != nil {
		return v.now.Head, err
	}
	out, err := v.repo.Git(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", tip, v.now.Head)
	lines := strings.Split(out, "\n")
	if failure, ok := errors.AsType[*workspace.GitError](err); ok && failure.Code == 1 && len(lines) > 1 {
		return "", api.Errorf(api.Busy, "%s conflicts with %s in %s, so nothing was merged", m.Branch, m.Into, some(lines[1:])).
			WithHint("have the agent merge %s into its branch", m.Into)
	} else if err != nil {
		return "", err
	}
	return v.repo.Commit(ctx, lines[0], fmt.Sprintf("Merge branch '%s' into %s", m.Branch, m.Into), tip, v.now.Head)
}

// advance moves a branch on from tip, with its files if it is checked out.
func (v *view) advance(ctx context.Context, branch, tip, commit string) error {
	dir, err := v.repo.CheckedOut(ctx, branch)
	if err != nil {
		return err
	} else if dir == "" {
		_, err = v.repo.Git(ctx, "update-ref", "-m", "hesper review: merge", "refs/heads/"+branch, commit, tip)
		return err
	}
	checkout, err := workspace.Find(ctx, dir)
	if err != nil {
		return err
	}
	if _, err := checkout.Git(ctx, "merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit); err != nil {
		return api.Errorf(api.Busy, "nothing was merged in %s: %w", dir, err)
	}
	return nil
}
