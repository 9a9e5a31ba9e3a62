// Package team gives a project a standing team of agents, with channels and
// tickets.
//
// The manager's machine, the team's home, acts for it. Only home writes the
// team and its tickets, so each gate is a check in one place. Any machine may
// write posts, offline too; home acts on each once, and only if its machine has
// control there. Until a team exists the package holds no file, goroutine or timer.
package team

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/project"
)

// Machines is what a team needs of the pool.
type Machines interface {
	api.Machines
	Name(api.MachineID) string
	Online(api.MachineID) bool
	Controls(who, target api.MachineID) bool
	Send(ctx context.Context, to api.MachineID, path string, progress func(done, total int64)) (api.Blob, error)
	Take(from api.MachineID, blob api.Blob) (string, error)
	Offer(to api.MachineID, path string) (api.Blob, error)
	Fetch(ctx context.Context, from api.MachineID, blob api.Blob, progress func(done, total int64)) (string, error)
}

// Notices is the part of the person's queue that a machine fills itself.
type Notices interface {
	Raise(api.Notice, func(context.Context, api.Answer) error)
	Withdraw(api.AgentID)
}

// Config is what a Service is made of.
type Config struct {
	Paths    api.Paths
	Router   *api.Router
	Docs     *crdt.Store
	Pool     Machines
	Projects *project.Registry
	Notices  Notices
	// Agent looks an agent of the pool up. Call AgentChanged when that changes.
	Agent func(api.AgentID) (api.Agent, bool)
}

// Service is one machine's part in every team of the pool.
type Service struct {
	Config
	dir   *directory
	posts *postStore
	// born holds the crews that Run has yet to start.
	born event.Queue[*crew]
	// mustering is held while a team's members change.
	mustering sync.Mutex

	mu    sync.Mutex // guards crews
	crews map[string]*crew
}

// Open loads the teams and registers their operations.
func Open(cfg Config) (_ *Service, err error) {
	s := &Service{Config: cfg, crews: map[string]*crew{}}
	if s.dir, err = openDirectory(cfg.Docs); err != nil {
		return nil, err
	}
	s.posts = newPostStore(filepath.Join(cfg.Paths.State, "team.db"), cfg.Docs, s.crew)
	for _, t := range s.dir.teams() {
		if t.Home == s.Pool.Self() && err == nil {
			_, err = s.found(t.ID)
		}
	}
	if err == nil {
		err = s.posts.follow()
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	s.serve()
	return s, nil
}

func (s *Service) serve() {
	r := s.Router
	r.Guard(s.guard)
	api.TeamUp.Handle(r, s.up)
	api.TeamList.Handle(r, func(context.Context, api.None) ([]api.Team, error) { return s.now().Teams, nil })
	api.TeamWatch.Handle(r, s.watch)
	api.TeamHire.Handle(r, s.hire)
	api.TeamPost.Handle(r, s.post)
	api.TeamRead.Handle(r, s.read)
	api.TeamFollow.Handle(r, s.followChannel)
	api.TicketsList.Handle(r, s.listTickets)
	api.TicketsShow.Handle(r, s.showTicket)
	api.TicketsNew.Handle(r, s.newTicket)
	api.TicketsCheckout.Handle(r, s.checkout)
	api.TicketsSubmit.Handle(r, s.submit)
	atHome(s, api.TeamDown, (*crew).down)
	atHome(s, api.TeamSetMode, (*crew).setMode)
	atHome(s, api.TeamDraft, (*crew).draft)
	atHome(s, api.TeamRemember, (*crew).remember)
	atHome(s, api.TeamBrief, (*crew).brief)
	atHome(s, api.TicketsSpec, (*crew).spec)
	atHome(s, api.TicketsAssign, (*crew).assign)
	atHome(s, api.TicketsFetch, (*crew).fetch)
	atHome(s, api.TicketsDeliver, (*crew).deliver)
	atHome(s, api.TicketsReview, (*crew).review)
	atHome(s, api.TicketsApprove, (*crew).approve)
	atHome(s, api.TicketsReject, (*crew).reject)
	atHome(s, api.TicketsPromote, (*crew).promote)
	atHome(s, api.TicketsDrop, (*crew).drop)
}

// Run acts for the teams whose home this is, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		crews, err := s.born.Take(ctx)
		if err != nil {
			return err
		}
		for _, c := range crews {
			running.Go(func() { c.run(ctx) })
		}
	}
}

// Close follows the end of Run.
func (s *Service) Close() error {
	s.dir.stop()
	return s.posts.close()
}

// AgentChanged takes in a change to any agent of the pool. It does not block.
func (s *Service) AgentChanged(a api.Agent) {
	id := a.Labels[teamLabel]
	if id == "" {
		return
	}
	s.dir.changed.Raise()
	if c := s.crew(id); c != nil {
		c.poke()
	}
}

func (s *Service) crew(team string) *crew {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.crews[team]
}

// found returns the crew of a team whose home this is, making it if need be.
func (s *Service) found(team string) (*crew, error) {
	if c := s.crew(team); c != nil {
		return c, nil
	}
	c, err := newCrew(s, team)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crews[team] = c
	s.born.Push(c)
	return c, nil
}

// The person, as the one who takes a step.
var person = api.TeamMember{Name: api.FromPerson}

// resolve finds the team that a call is about, and who calls.
func (s *Service) resolve(ctx context.Context, ref api.TeamRef) (teamRecord, api.TeamMember, error) {
	if id := api.CallerOf(ctx).Agent; id != "" {
		t, m, ok := s.memberOf(id)
		if !ok {
			return t, m, api.Errorf(api.Forbidden, "only the members of a team, and the person, take part in it")
		}
		return t, m, nil
	}
	teams := s.dir.teams()
	narrow := func(keep func(teamRecord) bool) []teamRecord {
		return slices.DeleteFunc(slices.Clone(teams), func(t teamRecord) bool { return !keep(t) })
	}
	of := func(ref string) []teamRecord {
		if named := narrow(func(t teamRecord) bool { return t.ID == ref || t.Project == ref }); len(named) > 0 {
			return named
		}
		p, err := s.Projects.Find(ctx, ref)
		return narrow(func(t teamRecord) bool { return err == nil && t.ProjectID == p.ID })
	}
	if ref.Project != "" {
		teams = of(ref.Project)
	} else if len(teams) > 1 && ref.Near != "" {
		if near := of(ref.Near); len(near) > 0 {
			teams = near
		}
	}
	if up := narrow(func(t teamRecord) bool { return t.Up }); len(up) > 0 {
		teams = up
	}
	switch {
	case len(teams) == 1:
		return teams[0], person, nil
	case len(teams) == 0 && ref.Project != "":
		return teamRecord{}, person, api.Errorf(api.NotFound, "%.200s has no team", ref.Project).WithHint("`hesperctl team ls` lists the teams")
	case len(teams) == 0:
		return teamRecord{}, person, api.Errorf(api.NotFound, "there is no team").WithHint("`hesperctl team up` gives a project one")
	}
	var names []string
	for _, t := range teams {
		names = append(names, t.Project+" ("+t.ID+")")
	}
	return teamRecord{}, person, api.Errorf(api.Ambiguous, "there are several teams: %s", strings.Join(names, ", ")).WithHint("name one with --project")
}

// memberOf needs the agent's label and the team's list to agree: any machine
// can label its own agents, and any can publish a team that lists others'.
func (s *Service) memberOf(id api.AgentID) (teamRecord, api.TeamMember, bool) {
	a, _ := s.Agent(id)
	t, _ := s.dir.team(a.Labels[teamLabel])
	i := slices.IndexFunc(t.Members, func(m api.TeamMember) bool { return m.Agent == id })
	if i < 0 {
		return teamRecord{}, api.TeamMember{}, false
	}
	return t, t.Members[i], true
}

// atHome serves an operation on the team's home, wherever it is called.
func atHome[P any, PP interface {
	*P
	Ref() *api.TeamRef
}, R any](s *Service, op api.Op[P, R], do func(*crew, context.Context, api.TeamMember, P) (R, error)) {
	op.Handle(s.Router, func(ctx context.Context, p P) (result R, err error) {
		ref := PP(&p).Ref()
		t, by, err := s.resolve(ctx, *ref)
		if err != nil {
			return result, err
		}
		if c := s.crew(t.ID); c != nil {
			return do(c, ctx, by, p)
		}
		*ref = api.TeamRef{Project: t.ID}
		return op.Call(api.WithKey(ctx, api.KeyOf(ctx)), remote{s, t.Home}, p)
	})
}

// remote passes a call on to a team's home, and returns once what the call
// changed there can be read here.
type remote struct {
	*Service
	home api.MachineID
}

func (r remote) Invoke(ctx context.Context, req api.Request, emit api.Emit) (json.RawMessage, error) {
	caller := api.CallerOf(ctx)
	if caller.Remote() { // passing it on would lend it this machine's rights
		return nil, api.Errorf(api.Unavailable, "%s does not act for that team", r.Pool.Name(r.Pool.Self()))
	}
	req.Agent = caller.Agent
	result, err := r.Pool.Invoke(ctx, r.home, req, emit)
	if err == nil {
		r.dir.awaitResult(ctx, result)
	}
	return result, err
}

// dutiesFor lists, for the tools that not every member has, those who do.
var dutiesFor = map[*api.Decl][]api.Duty{
	api.TeamDraft.Decl:       {api.Manager, api.Assistant},
	api.TicketsSpec.Decl:     {api.Product, api.Manager},
	api.TicketsAssign.Decl:   {api.Manager},
	api.TicketsCheckout.Decl: {api.Engineer, api.Reviewer},
	api.TicketsFetch.Decl:    {api.Engineer, api.Reviewer},
	api.TicketsSubmit.Decl:   {api.Engineer},
	api.TicketsDeliver.Decl:  {api.Engineer},
	api.TicketsReview.Decl:   {api.Reviewer},
	api.TicketsPromote.Decl:  {api.Manager},
	api.TicketsDrop.Decl:     {api.Manager},
}

// membersOnly is what the person may not do: they approve such work.
var membersOnly = []*api.Decl{
	api.TeamDraft.Decl, api.TeamRemember.Decl, api.TeamBrief.Decl, api.TicketsSpec.Decl, api.TicketsCheckout.Decl,
	api.TicketsFetch.Decl, api.TicketsSubmit.Decl, api.TicketsDeliver.Decl, api.TicketsReview.Decl,
}

func ours(op *api.Decl) bool {
	return strings.HasPrefix(op.Name, "team.") || strings.HasPrefix(op.Name, "tickets.")
}

// allowed says why a caller may not use one of the team's operations.
func (s *Service) allowed(caller api.AgentID, op *api.Decl) error {
	_, m, isMember := s.memberOf(caller)
	duties, limited := dutiesFor[op]
	switch {
	case caller == "" && !slices.Contains(membersOnly, op):
		return nil
	case !isMember:
		return api.Errorf(api.Forbidden, "only a member of a team may call %s", op.Name)
	case limited && !slices.Contains(duties, m.Duty):
		return api.Errorf(api.Forbidden, "%s is for the %s, and the duty of %s is %s", op.Name, duties[0], m.Name, m.Duty)
	}
	return nil
}

func (s *Service) guard(_ context.Context, call api.Call) error {
	if ours(call.Op) {
		return s.allowed(call.Caller.Agent, call.Op)
	}
	if call.Op != api.AgentsMove.Decl {
		return nil
	}
	a, _ := s.Agent(call.Agent)
	if t, m, ok := s.memberOf(call.Agent); ok && m.Duty == api.Manager && a.MachineID == t.Home {
		return api.Errorf(api.Forbidden, "%s manages the team of %s, whose tickets and sandbox branches are on %s", m.Name, t.Project, s.Pool.Name(t.Home)).
			WithHint("the other members can move")
	}
	return nil
}

// Hidden reports whether a tool is left out of a caller's list.
func (s *Service) Hidden(caller api.Agent, tool *api.Decl) bool {
	return ours(tool) && (len(s.dir.teams()) == 0 || s.allowed(caller.ID, tool) != nil)
}
