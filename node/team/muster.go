package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hesper/node/api"
	"hesper/node/project"
	"hesper/node/settings"
	"hesper/node/workspace"
)

const (
	everyone    = "*"
	seedManager = "zeus"
)

// up finds or makes the project's team, on the manager's machine.
func (s *Service) up(ctx context.Context, p api.StartTeam) (api.Team, error) {
	proj, err := s.project(ctx, p)
	if err != nil {
		return api.Team{}, err
	}
	home, t := s.Pool.Self(), teamRecord{}
	for _, other := range s.dir.teams() {
		if other.ProjectID == proj.ID && (t.ID == "" || other.Up) && (other.Home == s.Pool.Self() || s.Pool.Controls(s.Pool.Self(), other.Home)) {
			home, t = other.Home, other
		}
	}
	if named := cmp.Or(p.Machines[cmp.Or(t.first(api.Manager), seedManager)], p.Machines[everyone]); named != "" {
		if home, err = s.Pool.Resolve(named); err != nil {
			return api.Team{}, err
		}
		if t.Up && home != t.Home {
			return api.Team{}, api.Errorf(api.Exists, "the team of %s is managed from %s", t.Project, s.Pool.Name(t.Home)).
				WithHint("after `hesperctl team down`, a new team can start on another machine")
		}
	}
	if home != s.Pool.Self() {
		p.TeamRef, p.Hint = api.TeamRef{}, new(s.Projects.Hint(proj))
		return api.TeamUp.Call(ctx, remote{s, home}, p)
	}
	if t, _ = s.dir.team(teamID(home, proj.ID)); t.ID == "" {
		t.Team = api.Team{ID: teamID(home, proj.ID), Home: home, ProjectID: proj.ID, Mode: api.AskAll, Files: s.freeFolder(proj.Name)}
	}
	if t.Dir, err = s.Projects.Locate(ctx, s.Projects.Hint(proj)); err != nil {
		return api.Team{}, err
	}
	t.Project = proj.Name
	return s.muster(ctx, t, p)
}

func (s *Service) project(ctx context.Context, p api.StartTeam) (api.Project, error) {
	ref := cmp.Or(p.Project, p.Near)
	if t, named := s.dir.team(ref); named {
		ref = t.ProjectID
	}
	if p.Hint != nil {
		var err error
		if ref, err = s.Projects.Locate(ctx, *p.Hint); err != nil {
			return api.Project{}, err
		}
	}
	if project.IsFolder(ref) && filepath.IsAbs(ref) {
		if _, err := workspace.Find(ctx, ref); err != nil {
			return api.Project{}, api.Errorf(api.Usage, "a team needs a git repository: %s: %w", ref, err).WithHint("name one with --project")
		}
	}
	return s.Projects.Find(ctx, ref)
}

// freeFolder is where a new team's files go. The person may have made it already.
func (s *Service) freeFolder(project string) string {
	base := filepath.Join(s.Paths.Config, "teams", cmp.Or(api.Slug(project), "team"))
	for dir, n := base, 2; ; dir, n = fmt.Sprint(base, "-", n), n+1 {
		if !slices.ContainsFunc(s.dir.teams(), func(t teamRecord) bool { return t.Home == s.Pool.Self() && t.Files == dir }) {
			return dir
		}
	}
}

// muster brings a team in line with its files. A member that cannot be made is
// an error, but the others stay.
func (s *Service) muster(ctx context.Context, want teamRecord, p api.StartTeam) (api.Team, error) {
	s.mustering.Lock()
	defer s.mustering.Unlock()
	t := want
	if stored, ok := s.dir.team(t.ID); ok {
		t, t.Dir, t.Project = stored, want.Dir, want.Project
	}
	roles, err := s.configure(ctx, &t, p)
	if err != nil {
		return api.Team{}, err
	}
	c, err := s.found(t.ID)
	if err != nil {
		return api.Team{}, err
	}
	defer c.poke()
	ctx = api.AsDaemon(ctx)
	before, failures := t.Members, []error(nil)
	members := make([]api.TeamMember, 0, len(roles))
	for i, r := range roles {
		api.Progress(ctx, api.Step{Text: "bringing in " + title(r.name), Done: int64(i), Total: int64(len(roles))})
		m, err := s.enlist(ctx, t, r)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		if m.Agent != "" {
			members = append(members, m)
		} else if r.Duty == api.Manager {
			return api.Team{}, errors.Join(failures...)
		}
	}
	t.Members, t.Up = members, true
	if err := s.dir.putTeam(&t); err != nil {
		return api.Team{}, err
	}
	for _, old := range before {
		if m, _ := t.member(old.Name); m.Agent != old.Agent {
			failures = append(failures, s.dismiss(ctx, old))
		}
	}
	return s.view(t), errors.Join(failures...)
}

// configure writes the request into the team's files, and reads them.
func (s *Service) configure(ctx context.Context, t *teamRecord, p api.StartTeam) ([]role, error) {
	if err := plantTeam(t.Files); err != nil {
		return nil, err
	}
	_, roles, err := readTeam(t.Files)
	if err == nil {
		err = s.checkPlaces(roles, p)
	}
	for _, r := range roles {
		for field, values := range map[string]map[string]string{"machine": p.Machines, "kind": p.Kinds} {
			if value := cmp.Or(values[r.name], values[everyone]); value != "" && err == nil {
				err = setField(t.Files, r.name, field, value)
			}
		}
	}
	if err == nil {
		t.Tuning, roles, err = readTeam(t.Files)
	}
	if err != nil {
		return nil, err
	}
	repo, err := workspace.Find(ctx, t.Dir)
	if err != nil {
		return nil, api.Errorf(api.Usage, "a team needs a git repository: %s: %w", t.Dir, err)
	}
	t.Main, t.Safe = cmp.Or(t.Tuning.Main, t.Main), t.Tuning.Safe
	for _, usual := range []string{"main", "master"} {
		if tip, _ := repo.Resolve(ctx, heads+usual); tip != "" {
			t.Main = cmp.Or(t.Main, usual)
		}
	}
	t.Main = cmp.Or(t.Main, repo.Branch, "main")
	_, _, err = t.repo(ctx)
	return roles, err
}

func (s *Service) checkPlaces(roles []role, p api.StartTeam) (err error) {
	known := func(name string) error {
		if name == everyone || slices.ContainsFunc(roles, func(r role) bool { return r.name == name }) {
			return nil
		}
		return api.Errorf(api.NotFound, "the team has no role %.40q", name)
	}
	for name, machine := range p.Machines {
		_, unknown := s.Pool.Resolve(machine)
		err = cmp.Or(err, known(name), unknown)
	}
	for name, kind := range p.Kinds {
		err = cmp.Or(err, known(name), settings.CheckKind(api.Kind(kind)), (&role{Duty: api.Manager, Kind: api.Kind(kind)}).check())
	}
	return err
}

// enlist returns the member for a role: the one there is if it still fits, and
// otherwise a new agent, asleep. On an error it is the one there was.
func (s *Service) enlist(ctx context.Context, t teamRecord, r role) (api.TeamMember, error) {
	m, _ := t.member(r.name)
	a, exists := s.Agent(m.Agent)
	if exists && m.Placed == r.placement() {
		m.Title, m.Duty = r.Title, r.Duty
		if !a.Closed {
			return m, nil
		}
		_, err := api.AgentsReopen.Call(ctx, s.Router, api.To(a.ID))
		return m, err
	}
	machine, err := s.Pool.Resolve(cmp.Or(r.Machine, string(t.Home)))
	switch {
	case err != nil:
		return m, err
	case machine != t.Home && r.Duty == api.Manager:
		return m, api.Errorf(api.Usage, "%s: the manager stays on %s, which has the tickets", filepath.Join(t.Files, r.name, roleFile), s.Pool.Name(t.Home))
	case machine != t.Home && !s.Pool.Controls(machine, t.Home):
		return m, api.Errorf(api.Forbidden, "%s has no control of %s, so a member there could not reach its team", s.Pool.Name(machine), s.Pool.Name(t.Home)).
			WithHint("`hesperctl machines allow %s --on %s`", s.Pool.Name(machine), s.Pool.Name(t.Home))
	}
	// With this key, a try that was cut short finds the agent that it made.
	key := fmt.Sprint(t.ID, "/", r.name, "/", m.Agent, "/", r.placement())
	a, err = api.AgentsNew.Call(api.WithKey(ctx, key), s.Router, api.NewAgent{
		Name: title(r.name), Project: t.Dir, Machine: string(machine), Kind: r.Kind, Profile: r.Profile, Worktree: r.hasWorktree(), Role: rolePrefix + t.ID,
	})
	if err != nil {
		return m, err
	}
	return api.TeamMember{Name: r.name, Title: r.Title, Duty: r.Duty, Agent: a.ID, Placed: r.placement()}, nil
}

// dismiss closes a member's agent, which keeps its conversation and its work.
func (s *Service) dismiss(ctx context.Context, m api.TeamMember) error {
	_, err := api.AgentsClose.Call(api.AsDaemon(ctx), s.Router, api.EndAgent{Target: api.To(m.Agent), Force: true})
	if err != nil && api.CodeOf(err) != api.NotFound {
		return fmt.Errorf("%s was not closed: %w", m.Name, err)
	}
	return nil
}

// amend changes the team's own record.
func (c *crew) amend(change func(*teamRecord)) (teamRecord, error) {
	defer c.poke()
	c.mustering.Lock()
	defer c.mustering.Unlock()
	t := c.team()
	change(&t)
	err := c.dir.putTeam(&t)
	return t, err
}

func (c *crew) down(ctx context.Context, _ api.TeamMember, _ api.TeamRef) (api.Team, error) {
	t, err := c.amend(func(t *teamRecord) { t.Up = false })
	if err != nil {
		return api.Team{}, err
	}
	failures := make([]error, len(t.Members))
	var closing sync.WaitGroup
	for i, m := range t.Members {
		closing.Go(func() {
			// One that is closed while asleep comes back asleep.
			_, _ = api.AgentsSleep.Call(api.AsDaemon(ctx), c.Router, api.To(m.Agent))
			failures[i] = c.dismiss(ctx, m)
		})
	}
	closing.Wait()
	return c.view(t), errors.Join(failures...)
}

func (c *crew) setMode(_ context.Context, _ api.TeamMember, p api.SetTeamMode) (api.Team, error) {
	if !slices.Contains([]api.TeamMode{api.AskAll, api.AllowSafe, api.AllowWatched}, p.Mode) {
		return api.Team{}, api.Errorf(api.Usage, "the mode %.40q is not ask, safe or watched", p.Mode)
	}
	t, err := c.amend(func(t *teamRecord) { t.Mode = p.Mode })
	return c.view(t), err
}

// Problems names the broken files of the teams whose home this is.
func (s *Service) Problems() (problems []string) {
	for _, t := range s.dir.teams() {
		if t.Up && t.Home == s.Pool.Self() {
			if _, _, err := readTeam(t.Files); err != nil {
				problems = append(problems, err.Error())
			}
		}
	}
	return problems
}

func (s *Service) hire(ctx context.Context, p api.TeamText) (api.Post, error) {
	t, _, err := s.resolve(ctx, p.TeamRef)
	if err = cmp.Or(err, checkText("the description", p.Text)); err != nil {
		return api.Post{}, err
	}
	drafter := t.first(api.Assistant, api.Manager)
	return s.write(ctx, t, api.Post{Channel: drafter, From: api.FromPerson, To: drafter, Kind: api.PostMessage,
		Text: "Draft a new role with `hesper_team_draft`, for me to confirm:\n\n" + p.Text})
}

func (c *crew) draft(_ context.Context, by api.TeamMember, d api.RoleDraft) (api.None, error) {
	d.TeamRef, d.Name, d.Title = api.TeamRef{}, strings.ToLower(d.Name), api.Line(d.Title, 80)
	if err := cmp.Or(checkName(d.Name), checkText("the persona", d.Persona), checkText("the role", d.Persona+d.Skills)); err != nil {
		return api.None{}, err
	}
	if d.Duty == api.Manager || !slices.Contains(api.Duties, d.Duty) {
		return api.None{}, api.Errorf(api.Usage, "the duty %.40q is not one of %v", d.Duty, api.Duties[1:])
	}
	if _, err := os.Lstat(filepath.Join(c.team().Files, d.Name)); err == nil {
		return api.None{}, api.Errorf(api.Exists, "the team already has a role %s", d.Name)
	}
	return api.None{}, c.change(func() {
		c.forget(d)
		c.Drafts = append(c.Drafts[max(0, len(c.Drafts)+1-maxMembers):], d)
		delete(c.Debts, debt{Member: by.Name, Channel: by.Name}.key())
	})
}

func (c *crew) forget(d api.RoleDraft) {
	c.Drafts = slices.DeleteFunc(c.Drafts, func(other api.RoleDraft) bool { return other.Name == d.Name })
}

func (c *crew) draftEntry(d api.RoleDraft) entry {
	detail := strings.TrimSpace(fmt.Sprintf("Duty: %s\n\n%s\n\n%s", d.Duty, d.Persona, d.Skills))
	return entry{
		key: "hire/" + d.Name, name: "Team", link: c.link("channels", "channel", c.team().first(api.Assistant, api.Manager)),
		Attention: api.Attention{ID: digest(d.Title + detail), Title: fmt.Sprintf("Hire %s as %s?", title(d.Name), cmp.Or(d.Title, string(d.Duty))), Detail: detail},
		answer: func(ctx context.Context, a api.Answer) error {
			if t := c.team(); a.Decision != api.Deny {
				if err := plantRole(t.Files, d); err != nil {
					return err
				}
				if _, err := c.muster(ctx, t, api.StartTeam{}); err != nil {
					return err
				}
				c.say(fmt.Sprint("hire/", d.Name, t.Rev), inGeneral, "%s has joined the team.", title(d.Name))
			}
			return c.change(func() { c.forget(d) })
		},
	}
}
