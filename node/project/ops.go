package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"hesper/node/api"
)

type operations struct {
	*Registry
	router     *api.Router
	allowShell func() bool
}

// Serve registers the operations on projects. A set-up command from another
// machine is a raw command, and needs allowShell.
func (r *Registry) Serve(router *api.Router, allowShell func() bool) {
	o := operations{r, router, allowShell}
	api.ProjectsList.Handle(router, func(context.Context, api.None) ([]api.Project, error) { return r.List(), nil })
	api.ProjectsWatch.Handle(router, func(ctx context.Context, _ api.None, emit func([]api.Project) error) error {
		return r.Changed.Until(ctx, func() (bool, error) { return false, emit(r.List()) })
	})
	api.ProjectsLocate.Handle(router, func(ctx context.Context, p api.LocateProject) (string, error) { return r.Locate(ctx, p.Project) })
	api.ProjectsAdd.Handle(router, o.add)
	api.ProjectsUpdate.Handle(router, o.update)
	api.ProjectsTrust.Handle(router, o.trust)
	api.ProjectsRemove.Handle(router, o.remove)
}

// Find returns the project that a name, id or folder on this machine stands for.
func (r *Registry) Find(ctx context.Context, ref string) (api.Project, error) {
	if !IsFolder(ref) {
		return r.Named(ref, r.self)
	}
	place, err := r.At(ctx, ref)
	return place.Project, err
}

func (o operations) add(ctx context.Context, p api.AddProject) (api.Project, error) {
	place, err := o.At(ctx, p.Dir)
	if err != nil {
		return api.Project{}, err
	}
	if name := api.Line(p.Name, maxName); name != "" {
		if err := o.share(place.Project.ID, fields{"name": name}); err != nil {
			return api.Project{}, err
		}
	}
	return o.Register(o.Hint(place.Project), place.Repo.Main)
}

func (o operations) update(ctx context.Context, u api.UpdateProject) (api.Project, error) {
	p, err := o.Find(ctx, u.Project)
	if err != nil {
		return p, err
	}
	change := fields{}
	if u.Name != nil {
		if change["name"] = api.Line(*u.Name, maxName); change["name"] == "" || IsFolder(*u.Name) {
			return p, api.Errorf(api.Usage, "a project's name can be neither empty nor a path")
		}
	}
	if u.Profile != nil {
		change["profile"] = *u.Profile
	}
	if u.Machine != nil {
		if change["machine"], err = o.machine(*u.Machine); err != nil {
			return p, err
		}
		if err := o.keep(p.ID, "machine", change["machine"]); err != nil {
			return p, err
		}
	}
	err = cmp.Or(o.share(p.ID, change), o.spread(ctx, p, u))
	p, _ = o.Get(p.ID)
	return p, err
}

func (o operations) machine(name string) (string, error) {
	if name == "" || name == "auto" {
		return name, nil
	}
	id, err := o.router.Machines.Resolve(name)
	return string(id), err
}

// spread asks each machine that has the project to put a change in force.
func (o operations) spread(ctx context.Context, p api.Project, u api.UpdateProject) error {
	if u.Profile == nil && u.Setup == nil {
		return nil
	}
	trust := api.TrustProject{ID: p.ID, Profile: u.Profile, Setup: u.Setup}
	_, err := o.trust(ctx, trust)
	for machine := range p.Paths {
		if trust.On = api.At(machine); machine == o.self {
			continue
		}
		// A profile that prompts needs no vouching, so only a command is missed.
		if _, refused := api.ProjectsTrust.Call(ctx, o.router, trust); refused != nil && u.Setup != nil {
			err = errors.Join(err, fmt.Errorf("the set-up command is saved here, but not on every machine: %w", refused))
		}
	}
	return err
}

func (o operations) trust(ctx context.Context, t api.TrustProject) (api.None, error) {
	if t.Setup != nil && *t.Setup != "" && api.CallerOf(ctx).Remote() && !o.allowShell() {
		return api.None{}, api.Errorf(api.Forbidden, "that machine takes no commands from other machines").
			WithHint("run the same `hesperctl projects update` there")
	}
	for field, value := range map[string]*string{"profile": t.Profile, "setup": t.Setup} {
		if value == nil {
			continue
		}
		if err := o.keep(t.ID, field, *value); err != nil {
			return api.None{}, err
		}
	}
	return api.None{}, nil
}

func (o operations) remove(ctx context.Context, ref api.ProjectRef) (api.Project, error) {
	p, err := o.Find(ctx, ref.Project)
	if err != nil {
		return p, err
	}
	gone := fields{"name": "", "remote": "", "root": "", "machine": "", "profile": ""}
	for machine := range p.Paths {
		gone["path/"+string(machine)] = ""
	}
	for _, field := range []string{"path", "setup", "profile", "machine"} {
		err = cmp.Or(err, o.keep(p.ID, field, ""))
	}
	return p, cmp.Or(err, o.share(p.ID, gone))
}
