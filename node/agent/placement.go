package agent

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"hesper/node/api"
	"hesper/node/project"
)

// Auto is the machine of a request that leaves the choice to a hook.
const Auto = "auto"

// Serve registers agents.new and agents.start. controlsUs says whether a
// machine has control of this one.
func (s *Starter) Serve(controlsUs func(api.MachineID) bool) {
	api.AgentsNew.Handle(s.Router, func(ctx context.Context, n api.NewAgent) (api.Agent, error) {
		start, err := s.place(ctx, n, controlsUs)
		if err != nil {
			return api.Agent{}, err
		}
		return s.through(ctx, &start, 0)
	})
	api.AgentsStart.Handle(s.Router, func(ctx context.Context, start api.StartAgent) (api.Agent, error) {
		spec := Spec{NewAgent: start.New, ID: start.ID, Parent: api.CallerOf(ctx).Agent}
		if start.Project != nil && (api.CallerOf(ctx).Remote() || !project.IsFolder(spec.Project)) {
			dir, err := s.Projects.Locate(ctx, *start.Project)
			if err != nil {
				return api.Agent{}, err
			}
			spec.Project = dir
			if below, err := s.Projects.Folder(filepath.Join(dir, start.Subdir)); err == nil && filepath.IsLocal(start.Subdir) {
				spec.Project = below
			}
		}
		return s.Start(ctx, spec)
	})
}

func (s *Starter) through(ctx context.Context, start *api.StartAgent, hook int) (api.Agent, error) {
	if hook < len(s.Around) {
		return s.Around[hook](ctx, start, func(ctx context.Context) (api.Agent, error) { return s.through(ctx, start, hook+1) })
	}
	started, err := api.AgentsStart.Call(api.WithKey(ctx, string(start.ID)), s.Router, *start)
	if err != nil {
		return started, err
	}
	return s.Roster.Arrived(ctx, started), nil
}

// place works out the machine and the project of a new agent.
func (s *Starter) place(ctx context.Context, n api.NewAgent, controlsUs func(api.MachineID) bool) (api.StartAgent, error) {
	start := api.StartAgent{New: n, ID: s.idFor(ctx)}
	if err := check(n); err != nil {
		return start, err
	}
	if parent, ok := s.Host.Get(api.CallerOf(ctx).Agent); ok && n.Project == "" {
		start.New.Project = parent.Dir
	}
	machine := api.MachineID(n.Machine)
	if n.Machine != "" && n.Machine != Auto {
		var err error
		if machine, err = s.Router.Machines.Resolve(n.Machine); err != nil {
			return start, err
		}
	}
	p, err := s.project(ctx, &start, machine)
	if err != nil {
		return start, err
	}
	// A default that any member can write must not send work to a machine that
	// could not read it anyway.
	if usual := api.MachineID(p.Machine); machine == "" && (controlsUs(usual) || s.Projects.Vouched(p.ID, "machine", p.Machine)) {
		machine = usual
	}
	if machine == "" && p.Path == "" && len(p.Paths) == 1 {
		for only := range p.Paths {
			machine = only
		}
	}
	start.On = api.At(cmp.Or(machine, s.Roster.self))
	return start, nil
}

// project fills in what this machine knows of a request's project. One that it
// does not know is left for the other machine to find.
func (s *Starter) project(ctx context.Context, start *api.StartAgent, machine api.MachineID) (p api.Project, err error) {
	ref := start.New.Project
	elsewhere := machine != "" && machine != s.Roster.self
	switch home, _ := s.Projects.Folder("~"); {
	case start.New.Scratch || ref == "":
		return p, nil
	case !project.IsFolder(ref):
		p, err = s.Projects.Named(ref, cmp.Or(machine, s.Roster.self))
		if api.CodeOf(err) == api.NotFound {
			return p, nil
		}
	case elsewhere && slices.Contains([]string{home, s.Host.paths.Home, "~"}, filepath.Clean(ref)):
		start.New.Project = "~" // each machine has its own home; it is not a project to bring
		return p, nil
	case elsewhere && s.isTheirs(ref, machine):
		return p, nil
	default:
		var place project.Place
		if place, err = s.Projects.At(ctx, ref); elsewhere && api.CodeOf(err) == api.NotFound {
			return p, nil
		}
		p, start.Subdir = place.Project, place.Subdir()
	}
	if err == nil {
		start.Project = new(s.Projects.Hint(p))
	}
	return p, err
}

// isTheirs reports whether dir is known as a project's folder on a machine, and not here.
func (s *Starter) isTheirs(dir string, machine api.MachineID) bool {
	return slices.ContainsFunc(s.Projects.List(), func(p api.Project) bool { return p.Paths[machine] == dir && p.Path != dir })
}

// idFor derives an id from the call's idempotency key, so that a retry, after a
// restart too, finds the agent of the first try.
func (s *Starter) idFor(ctx context.Context) api.AgentID {
	key := api.KeyOf(ctx)
	if key == "" {
		return NewID()
	}
	return IDFrom(string(s.Roster.self) + string(api.CallerOf(ctx).Agent) + key)
}
