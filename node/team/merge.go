package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/workspace"
)

const (
	heads      = "refs/heads/"
	maxChanges = 8 << 10
)

// repo returns the project on home, and the newest commit of its main branch.
func (t teamRecord) repo(ctx context.Context) (repo workspace.Repo, main string, err error) {
	if repo, err = workspace.Find(ctx, t.Dir); err != nil {
		return repo, "", fmt.Errorf("%s: %w", t.Dir, err)
	}
	if main, err = repo.Resolve(ctx, heads+t.Main); err == nil && main == "" {
		err = api.Errorf(api.NotFound, "%s has no branch %s", t.Dir, t.Main).WithHint("set \"main\" in %s/%s, then run `hesperctl team up`", t.Files, tuningFile)
	}
	return repo, main, err
}

// merge joins a commit to main without a working tree. If the two conflict it
// names the files instead.
func (s *step) merge(ctx context.Context, repo workspace.Repo, main, commit string) (merged, conflicts string, err error) {
	if ahead, err := repo.Contains(ctx, commit, main); ahead || err != nil {
		return commit, "", err
	}
	out, err := repo.Git(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", main, commit)
	tree, files, _ := strings.Cut(out, "\n")
	if failure := new(workspace.GitError); errors.As(err, &failure) && failure.Code == 1 && tree != "" {
		return "", api.Line(strings.ReplaceAll(strings.TrimSpace(cmp.Or(files, "its folders")), "\n", ", "), 1000), nil
	} else if err != nil {
		return "", "", api.Errorf(api.Failed, "%w", err).WithHint("a team needs git 2.38 or later on the manager's machine")
	}
	name := title(s.team.first(api.Manager))
	if s.by != person {
		name = title(s.by.Name)
	}
	author := []string{"GIT_AUTHOR_NAME=" + name, "GIT_COMMITTER_NAME=" + name, "GIT_AUTHOR_EMAIL=team@hesper.invalid", "GIT_COMMITTER_EMAIL=team@hesper.invalid"}
	merged, err = repo.GitInput(ctx, strings.NewReader("Merge "+s.ID+": "+s.Title+"\n"), author, "commit-tree", tree, "-p", main, "-p", commit)
	return merged, "", err
}

func (s *step) sendBack(conflicts string) {
	s.moveTo(api.StageBuild, "%s conflicts with %s in %s. Check the ticket out, merge the commit that is given as main, and submit it again.",
		s.ID, s.team.Main, conflicts)
}

func (c *crew) review(ctx context.Context, by api.TeamMember, p api.ReviewTicket) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsReview.Decl, []api.Stage{api.StageReview}, func(s *step) error {
		switch err := checkText("the review", p.Text); {
		case err != nil:
			return err
		case slices.Contains(s.Builders, by.Name):
			return api.Errorf(api.Forbidden, "%s built %s, and nobody reviews their own work", by.Name, s.ID)
		case !names(p.Commit, s.Commit):
			return api.Errorf(api.Exists, "the commit under review in %s is %s, not %.64q", s.ID, short(s.Commit), p.Commit).WithHint("check the ticket out again")
		case !p.Pass:
			s.moveTo(api.StageBuild, "Sent commit %s of %s back.\n\n%s", short(s.Commit), s.ID, p.Text)
			return nil
		}
		return s.toSandbox(ctx, p.Text)
	})
}

// toSandbox gives each ticket a branch of its own: on a shared one, promoting an
// approved commit would carry the unapproved ones before it.
func (s *step) toSandbox(ctx context.Context, verdict string) error {
	repo, main, err := s.team.repo(ctx)
	if err != nil {
		return err
	}
	merged, conflicts, err := s.merge(ctx, repo, main, s.Commit)
	if err != nil || conflicts != "" {
		s.sendBack(conflicts)
		return err
	}
	files, err := repo.Git(ctx, "diff", "--stat=100", "--no-color", main, merged)
	if err != nil {
		return err
	}
	// The person may be trying the last sandbox out, or have added to it.
	branch := cmp.Or(s.Branch, "hesper/sandbox/"+s.ID)
	tip, err := repo.Resolve(ctx, heads+branch)
	if err != nil {
		return err
	}
	if tip != "" && tip != merged {
		if branch, err = repo.FreeBranch(ctx, "hesper/sandbox/"+s.ID); err != nil {
			return err
		}
		tip = ""
	}
	if _, err := repo.Git(ctx, "update-ref", heads+branch, merged, tip); err != nil {
		return err
	}
	s.Base, s.Sandbox, s.Branch = main, merged, branch
	s.moveTo(api.StageSandbox, "Passed the review. Commit %s on %s waits for the person's approval.\n\n%s", short(merged), branch, verdict)
	s.Changes = fmt.Sprintf("%s: %s\n\n%s", title(s.by.Name), api.Clip(verdict, maxChanges), api.Clip(files, maxChanges))
	return nil
}

// sandbox checks that the sandbox branch is still what was reviewed. If not, the
// ticket goes back and the step is refused.
func (s *step) sandbox(ctx context.Context) (repo workspace.Repo, intact bool, err error) {
	if repo, _, err = s.team.repo(ctx); err != nil {
		return repo, false, err
	}
	tip, err := repo.Resolve(ctx, heads+s.Branch)
	if err != nil || tip == s.Sandbox {
		return repo, err == nil, err
	}
	s.refusal = api.Errorf(api.Exists, "%s is no longer at the reviewed commit %s, so %s goes back to the reviewer", s.Branch, short(s.Sandbox), s.ID)
	s.Commit = cmp.Or(tip, s.Commit)
	s.moveTo(api.StageReview, "%s has changed since the review, so any approval has lapsed. Commit %s of %s needs a review.", s.Branch, short(s.Commit), s.ID)
	return repo, false, nil
}

func (c *crew) promote(ctx context.Context, by api.TeamMember, ref api.TicketRef) (api.Ticket, error) {
	return c.bringToMain(ctx, by, ref, false)
}

// bringToMain promotes a ticket. With evenDirty, which only the person can ask
// for, a checkout of main is updated around its uncommitted changes.
func (c *crew) bringToMain(ctx context.Context, by api.TeamMember, ref api.TicketRef, evenDirty bool) (api.Ticket, error) {
	ctx = context.WithoutCancel(ctx) // half a fast-forward would disturb the checkout
	return c.take(by, ref, api.TicketsPromote.Decl, []api.Stage{api.StageApproved}, func(s *step) error {
		repo, intact, err := s.sandbox(ctx)
		if !intact {
			return err
		}
		main, err := repo.Resolve(ctx, heads+s.team.Main)
		if err != nil {
			return err
		}
		there, err := repo.Contains(ctx, main, s.Sandbox)
		if err != nil {
			return err
		}
		merged, conflicts, blocked := main, "", ""
		if !there {
			if merged, conflicts, err = s.merge(ctx, repo, main, s.Sandbox); err == nil && conflicts == "" {
				blocked, err = advance(ctx, repo, s.team.Main, main, merged, evenDirty)
			}
		}
		switch {
		case err != nil:
			return err
		case conflicts != "":
			s.sendBack(conflicts)
		case blocked == "":
			s.Promoted = merged
			s.moveTo(api.StageDone, "Promoted %s to %s as %s. Nothing was pushed.", s.ID, s.team.Main, short(merged))
			c.say(s.ID+"/done", inGeneral, "%s is on %s as %s: %s", s.ID, s.team.Main, short(merged), s.Title)
		case blocked != s.Blocked:
			s.With, s.Blocked = api.FromPerson, blocked
			s.tell("The promotion waits for the person: %s.", blocked)
		}
		return nil
	})
}

// advance moves a branch forward. Where it is checked out the files must move
// with it, so it says what is in the way rather than touch work in progress.
func advance(ctx context.Context, repo workspace.Repo, branch, from, to string, evenDirty bool) (blocked string, err error) {
	dir, err := repo.CheckedOut(ctx, branch)
	if err != nil {
		return "", err
	}
	if operation := repo.Unfinished(); dir == "" && repo.Branch == "" && operation != "" {
		// A rebase detaches HEAD, and ends by setting its branch.
		return fmt.Sprintf("%s is in the middle of a %s", repo.Root, operation), nil
	}
	if dir == "" {
		_, err := repo.Git(ctx, "update-ref", "-m", "promote a ticket", heads+branch, to, from)
		return "", err
	}
	checkout, err := workspace.Find(ctx, dir)
	if err != nil {
		return "", err
	}
	changed, err := checkout.Git(ctx, "status", "--porcelain", "--untracked-files=no")
	switch {
	case err != nil:
		return "", err
	case checkout.Unfinished() != "":
		return fmt.Sprintf("%s is in the middle of a %s", dir, checkout.Unfinished()), nil
	case changed != "" && !evenDirty:
		return fmt.Sprintf("%s is checked out in %s, with uncommitted changes", branch, dir), nil
	}
	if _, err := checkout.Git(ctx, "merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--quiet", to); err != nil {
		return fmt.Sprintf("%s cannot be updated: %s", dir, api.Line(err.Error(), 500)), nil // git has changed nothing
	}
	return "", nil
}
