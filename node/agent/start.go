package agent

import (
	"cmp"
	"context"
	"os"
	"time"

	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/project"
	"hesper/node/settings"
)

const (
	maxCols, maxRows = 1000, 500
	maxName          = 80
)

// Starter starts agents. Add to its hooks before the daemon serves.
type Starter struct {
	// Around wraps agents.new on the machine that was asked, the first hook
	// outermost. A hook may change the request before it calls next, and call it
	// again. The request's Machine is a member's id, or "auto" for a hook to settle.
	Around []func(ctx context.Context, start *api.StartAgent, next func(context.Context) (api.Agent, error)) (api.Agent, error)
	// Shape may change or refuse a request on the machine that will run it,
	// before its profile is chosen.
	Shape []func(context.Context, *Spec) error
	// BeforeStart sees the new record, with its profile and folder, before it is
	// stored and before the process starts. It may change or refuse it.
	BeforeStart []func(context.Context, Spec, *Record) error

	Host     *Host
	Roster   *Roster
	Projects *project.Registry
	Router   *api.Router
}

// Spec is a new agent of this machine. Its Project is a folder here, or a name.
type Spec struct {
	api.NewAgent
	ID     api.AgentID // made up if empty
	Parent api.AgentID
	// Conversation is one that the CLI already has here, to continue or to Fork.
	Conversation string
	Fork         bool
	// Asleep makes the agent without a process, until something wakes it.
	Asleep bool
	// Note, SystemPrompt, OverridePrompt and Model are as in driver.Launch.
	Note, SystemPrompt string
	OverridePrompt     bool
	Model              string
	// ModelKind is the only kind of CLI to which Model applies.
	ModelKind api.Kind
	Labels    map[string]string
}

// Start starts an agent on this machine, for the context's caller. If an agent
// with that ID is here already, it is the answer.
func (s *Starter) Start(ctx context.Context, spec Spec) (api.Agent, error) {
	spec.ID = cmp.Or(spec.ID, NewID())
	if _, here := s.Host.Get(spec.ID); here {
		return s.Roster.Show(spec.ID)
	}
	if _, taken := s.Roster.Get(spec.ID); taken {
		return api.Agent{}, api.Errorf(api.Exists, "agent %s lives on another machine", spec.ID)
	}
	r, err := s.prepare(ctx, spec)
	if err == nil {
		err = s.Host.begin(ctx, r)
	}
	if err != nil {
		if repo, made := worktree(context.WithoutCancel(ctx), r); made {
			_ = repo.RemoveWorktree(context.WithoutCancel(ctx))
		} else if spec.Scratch && r.Dir != "" {
			_ = os.Remove(r.Dir)
		}
		return api.Agent{}, err
	}
	return s.Roster.Show(r.ID)
}

func check(n api.NewAgent) error {
	switch {
	case n.Cols < 0 || n.Rows < 0 || n.Cols > maxCols || n.Rows > maxRows:
		return api.Errorf(api.Usage, "%dx%d is outside the limit of %dx%d for a terminal", n.Cols, n.Rows, maxCols, maxRows)
	case n.Scratch && (n.Worktree || n.Branch != ""):
		return api.Errorf(api.Usage, "a scratch folder cannot be a worktree")
	case n.Name != "":
		return cmp.Or(checkName(n.Name), api.CheckText(n.Task))
	}
	return api.CheckText(n.Task)
}

func checkName(name string) error {
	if name == "" || name == "self" || api.Line(name, maxName) != name {
		return api.Errorf(api.Usage, "a name is one line of plain text, at most %d bytes, and not \"self\"", maxName)
	}
	return nil
}

// prepare makes the record and its folder. On an error the record names any
// folder that was made.
func (s *Starter) prepare(ctx context.Context, spec Spec) (r Record, err error) {
	if err := cmp.Or(check(spec.NewAgent), s.Host.checkRoom("")); err != nil {
		return r, err
	}
	var place project.Place
	if !spec.Scratch {
		if place, err = s.find(ctx, spec.Project); err != nil {
			return r, err
		}
		spec.Project = place.Dir
	}
	for _, shape := range s.Shape {
		if err := shape(ctx, &spec); err != nil {
			return r, err
		}
	}
	profile, err := s.profile(ctx, spec.NewAgent, place.Project)
	if err != nil {
		return r, err
	}
	if _, _, err := s.Host.Place(ctx, profile, place.Dir); err != nil {
		return r, err
	}
	r = newRecord(spec, profile)
	switch label := cmp.Or(api.Slug(spec.Name), api.Slug(spec.Task), api.Slug(spec.Branch), string(spec.ID)); {
	case spec.Scratch:
		place, err = s.Projects.Scratch(label)
	case spec.Worktree || spec.Branch != "":
		place, err = s.Projects.Worktree(ctx, place, label, spec.Branch, s.Host.Login.Get(ctx).List())
		r.Worktree = err == nil
	}
	if err != nil {
		return r, err
	}
	r.Dir, r.Branch, r.Project, r.ProjectID = place.Dir, place.Repo.Branch, place.Project.Name, place.Project.ID
	r.AutoName = cmp.Or(api.Slug(spec.Task), api.Slug(r.Project+" "+string(r.Kind)))
	r.Name = cmp.Or(spec.Name, r.AutoName)
	for _, hook := range s.BeforeStart {
		if err := hook(ctx, spec, &r); err != nil {
			return r, err
		}
	}
	return r, nil
}

func newRecord(spec Spec, profile settings.Profile) Record {
	r := Record{
		Agent: api.Agent{
			ID: spec.ID, Parent: spec.Parent, Created: time.Now(), Session: spec.Conversation, Summary: api.Line(spec.Task, maxSummary),
			Role: spec.Role, LetParentAnswer: spec.LetParentAnswer, Labels: spec.Labels,
		},
		Want: Running, Task: spec.Task, Note: spec.Note, Fork: spec.Fork, Used: spec.Conversation != "",
		Cols: spec.Cols, Rows: spec.Rows, Recorded: spec.Record || profile.Kind != api.Shell,
		SystemPrompt: spec.SystemPrompt, OverridePrompt: spec.OverridePrompt,
	}
	if spec.ModelKind == profile.Kind {
		r.Model = spec.Model
	}
	r.Follow(profile)
	if r.enter(api.Starting, "launch"); spec.Asleep {
		r.Want = Sleeping
		r.rest("asked for")
	}
	return r
}

func (s *Starter) find(ctx context.Context, ref string) (project.Place, error) {
	if ref == "" {
		return project.Place{}, api.Errorf(api.Usage, "an agent needs a project, a folder or a scratch folder")
	}
	if project.IsFolder(ref) {
		return s.Projects.At(ctx, ref)
	}
	p, err := s.Projects.Named(ref, s.Roster.self)
	if api.CodeOf(err) == api.NotFound {
		if place, unlisted := s.Projects.At(ctx, s.Projects.Destination(ref)); unlisted == nil {
			return place, nil
		}
	}
	if err != nil {
		return project.Place{}, err
	}
	dir, err := s.Projects.Locate(ctx, s.Projects.Hint(p))
	if err != nil {
		return project.Place{}, err
	}
	return s.Projects.At(ctx, dir)
}

func (s *Starter) profile(ctx context.Context, n api.NewAgent, in api.Project) (settings.Profile, error) {
	p, err := s.Host.Choose(ctx, cmp.Or(n.Profile, in.Profile), n.Kind)
	if n.Profile == "" && in.Profile != "" {
		// Any member can write a project's default, so alone it raises nothing.
		if err != nil || p.Unattended() && !s.Projects.Vouched(in.ID, "profile", in.Profile) {
			p, err = s.Host.Choose(ctx, "", n.Kind)
		}
	}
	if err == nil && p.Kind == api.Shell {
		err = s.Host.checkShell(api.CallerOf(ctx))
	}
	return p, err
}

func (h *Host) checkShell(caller api.Caller) error {
	if caller.Remote() && !h.settings.Get().AllowShell {
		return api.Errorf(api.Forbidden, "that machine does not allow shells from other machines").
			WithHint("run `hesperctl setup --allow-shell` on it, or set \"allowShell\": true in its settings.json")
	}
	return nil
}

// begin stores a new agent and starts it. If it cannot start, it never was.
func (h *Host) begin(ctx context.Context, r Record) error {
	e, err := h.add(r)
	if err != nil {
		return err
	}
	defer e.turn.Unlock()
	if r.shouldRun() {
		ctx := context.WithoutCancel(ctx)
		if err := h.launch(ctx, r.ID); err != nil {
			_ = h.want(ctx, r.ID, 0, func(r *Record) { r.Want = Stopped })
			_ = h.forget(r.ID)
			return err
		}
	}
	h.tasks.Go(func() { _ = sqlite.Durably(h.store.db) })
	return nil
}
