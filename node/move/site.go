package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hesper/node/api"
	"hesper/node/project"
	"hesper/node/workspace"
)

// chooseRepo finds the repository that is to receive a shipment, or makes one.
func (t *target) chooseRepo(ctx context.Context, a *arrival) error {
	if copied, ok, _ := t.standbys.copies.get(string(a.Agent)); ok && a.Purpose == toStandBy && copied.Offer.Plain == a.Offer.Plain && usable(copied.Repo) {
		a.Repo, a.Destination = copied.Repo, copied.Destination
		return nil
	}
	left, _, err := t.folders.get(string(a.Agent))
	if err != nil {
		return err
	}
	if left.Repo.Plain == a.Offer.Plain && a.Purpose != toStandBy && a.Purpose != toBring && usable(left.Repo) {
		a.Repo, a.Left = left.Repo, &left
		return nil
	}
	a.Destination = t.Projects.WorktreePath(a.Project.Name, a.Name)
	if a.Project.ID != "" {
		dir, err := t.Projects.Locate(ctx, a.Project)
		switch {
		case api.CodeOf(err) == api.NotFound:
			a.Destination = t.Projects.Destination(a.Project.Name)
		case err != nil:
			return err
		case !a.Offer.Plain:
			if a.Repo, err = workspace.Find(ctx, dir); !errors.Is(err, workspace.ErrNotRepo) {
				a.Destination = ""
				return err
			}
		}
	}
	return t.createRepo(ctx, a)
}

func usable(repo workspace.Repo) bool { return repo.Root != "" && repo.Surviving() == repo }

const hiddenPrefix = ".hesper-"

// createRepo works in a hidden folder, so that no half-made project is ever seen.
func (t *target) createRepo(ctx context.Context, a *arrival) (err error) {
	hidden := filepath.Join(filepath.Dir(a.Destination), hiddenPrefix+a.ID)
	a.Repo = workspace.Repo{Root: hidden}
	if err := cmp.Or(t.stored.put(a.ID, *a), os.MkdirAll(hidden, 0o777)); err != nil {
		return err
	}
	var repo workspace.Repo
	if a.Offer.Plain {
		repo, err = workspace.OpenPlain(ctx, hidden, t.path("folders"))
	} else {
		repo, _, err = workspace.Create(ctx, hidden, a.Offer)
	}
	if err == nil {
		a.Repo = repo
	}
	return err
}

// stage brings a new working tree up to the last checkpoint received. A folder
// that the agent left is only looked at: it changes once the move is decided.
func (t *target) stage(ctx context.Context, a *arrival) error {
	if a.Home || a.Filled == a.Checkpoint {
		return nil
	}
	state, err := a.Repo.Load(ctx, a.Checkpoint)
	if err != nil {
		return err
	}
	if a.Left != nil && a.Site.Root == "" {
		if _, unchanged := t.asLeft(ctx, a); unchanged {
			a.Filled = a.Checkpoint
			return nil
		}
		a.Notes = append(a.Notes, a.Left.Repo.Root+" has changed since the agent left it, and was not touched")
	}
	if err := t.refuseDiverged(ctx, a, state); err != nil {
		return err
	}
	return t.fill(ctx, a, state)
}

// asLeft reports whether the folder that an agent left is still in that state.
func (t *target) asLeft(ctx context.Context, a *arrival) (workspace.Checkpoint, bool) {
	repo := a.Left.Repo
	then, err := repo.Load(ctx, a.Left.Checkpoint)
	if err != nil || repo.Unfinished() != "" {
		return workspace.Checkpoint{}, false
	}
	now, err := repo.Checkpoint(ctx, probeLabel(a.Agent), workspace.Options{Included: true, Limit: t.transferLimit()})
	return now, err == nil && now.Same(then)
}

func (t *target) refuseDiverged(ctx context.Context, a *arrival, state workspace.Checkpoint) error {
	branch := a.wanted(state)
	if a.Purpose != toMove || a.Left != nil || branch == "" || branch != string(state.Branch) {
		return nil
	}
	standing, _, err := a.Repo.Standing(ctx, branch, state.Head)
	if err == nil && standing == workspace.Diverged {
		err = api.Errorf(api.Exists, "the branch %s has diverged: %s and %s each have commits on it that the other lacks", branch, t.Pool.Name(a.From), t.Pool.Name(t.self())).
			WithHint("merge or rebase the two, or put the agent on a branch of its own")
	}
	return err
}

// fill restores a checkpoint in the arrival's own site, which it makes if need be.
func (t *target) fill(ctx context.Context, a *arrival, state workspace.Checkpoint) error {
	if a.Site.Root != "" {
		filled, err := a.Site.Load(ctx, a.Filled)
		if err == nil {
			err = a.Site.Restore(ctx, &filled, state)
		}
		a.Filled = state.ID
		return err
	}
	a.Filled = ""
	if err := t.makeSite(ctx, a); err != nil {
		return err
	}
	if err := cmp.Or(a.Site.Restore(ctx, nil, state), a.Site.SetHead(ctx, state, "")); err != nil {
		return err
	}
	a.Filled = state.ID
	if p, _ := t.Projects.Get(a.Project.ID); p.Setup != "" && a.Site.Linked() {
		return t.setUp(ctx, a, p, state)
	}
	return nil
}

func (t *target) makeSite(ctx context.Context, a *arrival) (err error) {
	if a.Destination != "" {
		a.Site = a.Repo
		return a.Site.Empty() // a crash may have left it half filled
	}
	t.placing.Lock()
	defer t.placing.Unlock()
	if a.Site, err = newSite(ctx, a.Repo, t.Projects.WorktreePath(a.Project.Name, a.Name)); err != nil {
		return err
	}
	return t.stored.put(a.ID, *a)
}

// setUp runs a project's set-up command, and undoes what it did to files that
// git does not ignore.
func (t *target) setUp(ctx context.Context, a *arrival, p api.Project, state workspace.Checkpoint) error {
	if err := project.SetUp(ctx, p, a.Site.Root, t.Host.Login.Get(ctx).List()); err != nil {
		a.Notes = append(a.Notes, err.Error())
	}
	after, err := a.Site.Checkpoint(ctx, probeLabel(a.Agent), workspace.Options{Included: true})
	if err != nil {
		return err
	}
	return a.Site.Restore(ctx, &after, state)
}

// wanted is the branch that an agent would be on if every name were free.
func (a *arrival) wanted(state workspace.Checkpoint) string {
	if branch := string(state.Branch); branch != a.Alias.Local {
		return branch
	}
	return a.Alias.Wanted
}

// settle gives a decided arrival its folder and branch.
func (t *target) settle(ctx context.Context, a *arrival) (site workspace.Repo, err error) {
	state, err := a.Repo.Load(ctx, a.Checkpoint)
	if err != nil && a.Destination == "" {
		return site, err
	}
	if a.Site.Root != "" && a.Filled == "" { // a crash left it half filled
		warn("remove a worktree", a.Agent, a.Site.Discard(ctx))
		a.Site = workspace.Repo{}
	}
	if a.Site.Root == "" && a.Left != nil {
		now, unchanged := t.asLeft(ctx, a)
		restored := now.Files == state.Files && now.Staged == state.Staged && now.Head == state.Head // before a crash
		if err = workspace.ErrInTheWay; unchanged || restored {
			err = a.Repo.Restore(ctx, &now, state)
		}
		if err == nil {
			return t.attach(ctx, a, a.Repo, state)
		} else if !errors.Is(err, workspace.ErrInTheWay) {
			return site, err
		}
		a.Notes = append(a.Notes, a.Repo.Root+" has files that the move would overwrite, and was not touched")
	}
	if a.Site.Root == "" {
		if err := t.fill(ctx, a, state); err != nil {
			return site, err
		}
	}
	if a.Destination != "" {
		if err := t.reveal(ctx, a); err != nil {
			return site, err
		}
		if state, err = a.Repo.Load(ctx, a.Checkpoint); err != nil {
			return site, err
		}
	}
	return t.attach(ctx, a, a.Site, state)
}

// reveal moves a hidden repository to its destination, and registers it if it
// is this machine's first copy of the project.
func (t *target) reveal(ctx context.Context, a *arrival) error {
	t.placing.Lock()
	defer t.placing.Unlock()
	hidden := a.Repo
	if usable(hidden) {
		a.Destination = workspace.FreePath(a.Destination)
	}
	if err := t.stored.put(a.ID, *a); err != nil {
		return err
	}
	repo, err := hidden.Rename(ctx, a.Destination)
	if err != nil {
		return err
	}
	a.Repo, a.Site = repo, repo
	entries, err := t.Checkpoints.ledger.list("")
	for _, e := range entries {
		if e.Repo == hidden {
			e.Repo = repo
			err = errors.Join(err, t.Checkpoints.ledger.put(e.Label, e))
		}
	}
	if _, lacking := t.Projects.Locate(ctx, a.Project); a.Project.ID != "" && lacking != nil {
		_, failure := t.Projects.Register(a.Project, repo.Root)
		err = errors.Join(err, failure)
	}
	return err
}

// attach puts a site on the agent's branch, or on a new one if moving that
// would disturb a checkout or lose a commit.
func (t *target) attach(ctx context.Context, a *arrival, site workspace.Repo, state workspace.Checkpoint) (workspace.Repo, error) {
	t.placing.Lock()
	defer t.placing.Unlock()
	wanted := a.wanted(state)
	branch := wanted
	if a.Left != nil && site == a.Left.Repo && wanted == a.Left.Alias.Wanted && a.Left.Branch == a.Left.Alias.Local {
		branch = a.Left.Branch
	}
	if branch != "" {
		why, err := t.obstacle(ctx, a, site, branch, state.Head)
		if err == nil && why != "" {
			branch, err = site.FreeBranch(ctx, branchBeside(wanted, a.Name))
			a.Notes = append(a.Notes, fmt.Sprintf("the branch %s %s, so the agent is on the new branch %s", wanted, why, branch))
		}
		if err != nil {
			return site, err
		}
	}
	if a.Alias = (alias{}); branch != wanted {
		a.Alias = alias{Local: branch, Wanted: wanted}
	}
	if err := site.SetHead(ctx, state, branch); err != nil {
		return site, err
	}
	if site.Branch = branch; branch != wanted {
		return site, nil
	}
	return site, site.Follow(ctx, branch, a.Offer)
}

func (t *target) obstacle(ctx context.Context, a *arrival, site workspace.Repo, branch, head string) (string, error) {
	at, err := site.CheckedOut(ctx, branch)
	if err != nil {
		return "", err
	} else if at != "" && at != site.Root {
		return "is checked out in " + at, nil
	}
	standing, tip, err := site.Standing(ctx, branch, head)
	// A branch that is where the agent left it is the agent's to rewrite.
	if err != nil || standing == workspace.Behind || a.Left != nil && a.Left.Branch == branch && a.Left.Head == tip {
		return "", err
	}
	return "has other commits on " + t.Pool.Name(t.self()), nil
}

// placeProject ends a bring.
func (t *target) placeProject(ctx context.Context, b *berth) error {
	if b.Destination == "" {
		return nil // another machine brought it first
	}
	site, err := t.settle(ctx, &b.arrival)
	if site.Root != "" {
		b.arrival = arrival{shipment: b.shipment, From: b.From} // nothing of it is to be discarded
	}
	if err != nil || b.Agent == "" {
		return cmp.Or(err, t.stored.delete(b.ID))
	}
	return cmp.Or(t.reserveFolder(ctx, b.Agent, leftFolder{Repo: site}), t.stored.delete(b.ID))
}

// reserveFolder lets an agent arrive in a folder for as long as that stays as it is now.
func (t *target) reserveFolder(ctx context.Context, id api.AgentID, folder leftFolder) error {
	_, state, err := t.Checkpoints.take(ctx, id, folder.Repo, forMove, workspace.Options{Included: true})
	if err != nil {
		return err
	}
	return t.folders.put(string(id), folder.at(state))
}

// discard removes what was made for an arrival that will not be used.
func (t *target) discard(ctx context.Context, a arrival) error {
	var err error
	copied, _, _ := t.standbys.copies.get(string(a.Agent))
	switch {
	case a.Destination != "" && strings.HasPrefix(filepath.Base(a.Repo.Root), hiddenPrefix) && copied.Repo != a.Repo:
		err = errors.Join(a.Repo.Discard(ctx), os.RemoveAll(a.Repo.GitDir))
	case a.Destination == "" && usable(a.Site):
		err = a.Site.Discard(ctx)
	}
	if a.Mirror != copied.Mirror {
		err = errors.Join(err, a.Mirror.remove())
	}
	return errors.Join(err, t.stored.delete(a.ID))
}

// branchBeside names a branch for an agent that cannot have the one it wanted.
// That one is often named after the agent, and the name is not said twice.
func branchBeside(wanted, agent string) string {
	rest := strings.TrimPrefix(api.Slug(agent)+"-", path.Base(wanted)+"-")
	return wanted + "-" + cmp.Or(strings.TrimSuffix(rest, "-"), "moved")
}
