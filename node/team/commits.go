package team

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/workspace"
)

var commitID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

func checkCommits(ids ...string) error {
	for _, id := range ids {
		if !commitID.MatchString(id) {
			return api.Errorf(api.Usage, "%.80q is not the id of a commit", id)
		}
	}
	return nil
}

// pack writes what leads to want and not to have, and hands the file to carry.
func (s *Service) pack(ctx context.Context, repo workspace.Repo, want, have []string, carry func(path string) (api.Blob, error)) (*api.Blob, error) {
	known, err := repo.GitInput(ctx, strings.NewReader(strings.Join(have, "\n")+"\n"), nil, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return nil, err
	}
	revs := strings.Join(want, "\n") + "\n"
	for line := range strings.SplitSeq(known, "\n") {
		if id, found := strings.CutSuffix(line, " commit"); found {
			revs += "^" + id + "\n"
		}
	}
	dir, err := os.MkdirTemp(repo.CommonDir, "hesper-team-") // git renames the pack, so it must stay on this file system
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	name, err := repo.GitInput(ctx, strings.NewReader(revs), nil, "-c", "pack.packSizeLimit=0", "pack-objects", "--quiet", "--revs", filepath.Join(dir, "out"))
	if err != nil {
		return nil, err
	}
	blob, err := carry(filepath.Join(dir, "out-"+name+".pack"))
	return &blob, err
}

// unpack stores a pack and removes its file.
func unpack(ctx context.Context, repo workspace.Repo, path string) error {
	defer func() { _ = os.Remove(path) }()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = repo.GitInput(ctx, file, nil, "unpack-objects", "-q")
	return err
}

// keep gives a commit a ref, once all that it leads to is here.
func keep(ctx context.Context, repo workspace.Repo, team, name, commit string) error {
	if _, err := repo.Git(ctx, "rev-list", "--objects", "--quiet", commit, "--not", "--all"); err != nil {
		return fmt.Errorf("commit %s has not arrived whole: %w", short(commit), err)
	}
	_, err := repo.Git(ctx, "update-ref", "refs/hesper-team/"+team+"/"+name, commit)
	return err
}

// worktree returns the calling member's team and its own working tree.
func (s *Service) worktree(ctx context.Context, ref api.TeamRef) (t teamRecord, by api.TeamMember, repo workspace.Repo, err error) {
	if t, by, err = s.resolve(ctx, ref); err != nil {
		return t, by, repo, err
	}
	a, _ := s.Agent(by.Agent)
	if repo, err = workspace.Find(ctx, a.Dir); err == nil && !repo.Linked() {
		err = api.Errorf(api.Forbidden, "%s works in %s, which is not a worktree of its own", by.Name, a.Dir)
	}
	return t, by, repo, err
}

func committed(ctx context.Context, repo workspace.Repo, untracked string) error {
	changed, err := repo.Git(ctx, "status", "--porcelain", "--untracked-files="+untracked)
	if err == nil && changed != "" {
		err = api.Errorf(api.Busy, "%s has uncommitted changes: %s", repo.Root, api.Line(changed, 300)).WithHint("commit or remove them first")
	}
	return err
}

// checkout runs on the member's machine.
func (s *Service) checkout(ctx context.Context, ref api.TicketRef) (place api.Workplace, err error) {
	t, by, repo, err := s.worktree(ctx, ref.TeamRef)
	if err != nil {
		return place, err
	}
	tips, err := repo.Git(ctx, "rev-list", "--max-count=200", "--branches", "--remotes", "--glob=refs/hesper-team")
	if err != nil {
		return place, err
	}
	got, err := api.TicketsFetch.Call(ctx, s.Router, api.FetchTicket{TicketRef: ref, Have: strings.Fields(tips)})
	if err != nil {
		return place, err
	}
	start := got.Main
	if got.Ticket.Commit != "" {
		start = got.Ticket.Commit
	}
	if err := checkCommits(got.Main, start); err != nil {
		return place, err
	}
	if got.Pack != nil {
		path, err := s.Pool.Fetch(ctx, t.Home, *got.Pack, nil)
		if err == nil {
			err = unpack(ctx, repo, path)
		}
		if err != nil {
			return place, err
		}
	}
	if err := keep(ctx, repo, t.ID, "main", got.Main); err != nil {
		return place, err
	}
	place = api.Workplace{Dir: repo.Root, Main: got.Main, Spec: got.Ticket.Spec}
	if by.Duty == api.Engineer {
		place.Branch = workBranch(by, got.Ticket.ID)
	}
	if err := switchTo(ctx, repo, place.Branch, start); err != nil {
		return place, err
	}
	place.Commit, err = repo.Resolve(ctx, "HEAD")
	return place, err
}

// workBranch has the agent's id, since a branch can be in only one worktree and a
// member that is made anew gets another.
func workBranch(m api.TeamMember, ticket string) string {
	return fmt.Sprintf("hesper/%s-%s/%s", m.Name, m.Agent, ticketID(ticketNumber(ticket)))
}

// switchTo checks out a branch, which is made at start if it is new, or else start itself.
func switchTo(ctx context.Context, repo workspace.Repo, branch, start string) error {
	if branch != "" && branch == repo.Branch {
		return nil
	}
	args := []string{"--detach", start}
	if branch != "" {
		if tip, err := repo.Resolve(ctx, heads+branch); err != nil {
			return err
		} else if args = []string{branch}; tip == "" {
			args = []string{"--no-track", "--create", branch, start}
		}
	}
	if err := committed(ctx, repo, "no"); err != nil {
		return err
	}
	_, err := repo.Git(ctx, append([]string{"switch", "--quiet"}, args...)...)
	return err
}

func (s *step) checkEngineer() error {
	if s.by.Duty == api.Engineer && s.by.Name != s.Engineer {
		return api.Errorf(api.Forbidden, "%s is not assigned to %s", s.ID, s.by.Name).WithHint("the manager assigns tickets")
	}
	return nil
}

func (c *crew) fetch(ctx context.Context, by api.TeamMember, p api.FetchTicket) (got api.TicketCommits, err error) {
	got.Ticket, err = c.take(by, p.TicketRef, api.TicketsCheckout.Decl, building, (*step).checkEngineer)
	if err != nil {
		return got, err
	}
	repo, main, err := c.team().repo(ctx)
	got.Main = main
	if caller := api.CallerOf(ctx); err == nil && caller.Remote() {
		if err = checkCommits(p.Have...); err == nil {
			got.Pack, err = c.pack(ctx, repo, strings.Fields(main+" "+got.Ticket.Commit), p.Have,
				func(path string) (api.Blob, error) { return c.Pool.Offer(caller.Machine, path) })
		}
	}
	return got, err
}

// submit runs on the engineer's machine.
func (s *Service) submit(ctx context.Context, p api.TicketText) (api.Ticket, error) {
	t, by, repo, err := s.worktree(ctx, p.TeamRef)
	if err != nil {
		return api.Ticket{}, err
	}
	ticket, err := s.dir.ticket(t.ID, p.Ticket)
	if err == nil {
		err = ticket.inOrder(api.TicketsSubmit.Decl, building...)
	}
	if err == nil && repo.Branch != workBranch(by, p.Ticket) {
		err = api.Errorf(api.Forbidden, "%s is not on the branch of %s", repo.Root, ticket.ID).WithHint("hesper_tickets_checkout switches to it")
	}
	if err == nil {
		err = committed(ctx, repo, "normal")
	}
	if err != nil {
		return api.Ticket{}, err
	}
	delivery := api.DeliverTicket{TicketText: p}
	if delivery.Commit, err = repo.Resolve(ctx, "HEAD"); err == nil && t.Home != s.Pool.Self() {
		delivery.Pack, err = s.pack(ctx, repo, []string{delivery.Commit}, []string{"refs/hesper-team/" + t.ID + "/main", ticket.Commit},
			func(path string) (api.Blob, error) { return s.Pool.Send(ctx, t.Home, path, nil) })
	}
	if err != nil {
		return api.Ticket{}, err
	}
	return api.TicketsDeliver.Call(ctx, s.Router, delivery)
}

func (c *crew) deliver(ctx context.Context, by api.TeamMember, p api.DeliverTicket) (api.Ticket, error) {
	return c.take(by, p.TicketRef, api.TicketsSubmit.Decl, building, func(s *step) error {
		for _, err := range []error{s.checkEngineer(), checkCommits(p.Commit), checkText("the summary", p.Text)} {
			if err != nil {
				return err
			}
		}
		if p.Commit == s.Commit && s.Stage != api.StageBuild {
			return nil
		}
		repo, main, err := s.team.repo(ctx)
		if err == nil && p.Pack != nil {
			var path string
			if path, err = c.Pool.Take(api.CallerOf(ctx).Machine, *p.Pack); err == nil {
				err = unpack(ctx, repo, path)
			}
		}
		if err == nil {
			err = keep(ctx, repo, c.id, s.ID, p.Commit)
		}
		if err != nil {
			return err
		}
		if empty, err := repo.Contains(ctx, main, p.Commit); err != nil {
			return err
		} else if empty {
			return api.Errorf(api.Usage, "commit %s adds nothing to %s", short(p.Commit), s.team.Main).WithHint("commit your work first")
		}
		lapsed := ""
		if s.Sandbox != "" {
			lapsed = " The earlier review and any approval have lapsed."
		}
		if s.Commit, s.Base = p.Commit, main; !slices.Contains(s.Builders, by.Name) {
			s.Builders = append(slices.Clip(s.Builders), by.Name)
		}
		s.moveTo(api.StageReview, "Commit %s of %s needs a review.%s\n\n%s", short(p.Commit), s.ID, lapsed, p.Text)
		return nil
	})
}
