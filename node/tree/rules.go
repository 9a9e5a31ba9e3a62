package tree

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/settings"
)

// resumeTakes is how long a child that is being resumed counts as live unseen.
const resumeTakes = 20 * time.Second

const childPrompt = `Another agent (%s) started you through Hesper, and sees nothing of your conversation. ` +
	`When your task is finished or cannot be, call the tool hesper_agents_report once, with a brief summary.`

// counted marks the context of a start that has passed the limits.
type counted struct{}

// limit holds a parent to its limits. An agent only calls its own machine, so
// its starts all pass here, wherever the children go.
func (t *Tree) limit(ctx context.Context, start *api.StartAgent, next func(context.Context) (api.Agent, error)) (api.Agent, error) {
	parent, isAgent := t.roster.Get(api.CallerOf(ctx).Agent)
	if !isAgent {
		return next(ctx)
	}
	if most := t.host.Settings().Get().MaxAgentDepth; depthOf(parent) >= most {
		return api.Agent{}, api.Errorf(api.Forbidden, "the tree is at its limit of %d levels below its root (maxAgentDepth)", most).
			WithHint("do this part yourself")
	}
	// Or it could have a child run anything and approve that, with no prompt anywhere.
	if start.New.LetParentAnswer && !parent.Unattended && api.Unprompted(ctx) {
		return api.Agent{}, api.Errorf(api.Forbidden, "answering for a child takes the person's approval").
			WithHint("run `hesperctl new --let-parent-answer …` in your shell, which asks them")
	}
	if err := t.reserve(start.ID, reservation{parent: parent.ID}); err != nil {
		return api.Agent{}, err
	}
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.starting, start.ID)
	}()
	// A quick child can report before its start has returned.
	if err := t.host.Update(parent.ID, func(r *agent.Record) { remember(r, spawned{start.ID, api.MachineID(start.Machine)}) }); err != nil {
		return api.Agent{}, err
	}
	child, err := next(context.WithValue(ctx, counted{}, true))
	if err != nil {
		return child, err
	}
	return child, t.host.Update(parent.ID, func(r *agent.Record) { remember(r, spawned{child.ID, child.MachineID}) })
}

func (t *Tree) reserve(child api.AgentID, want reservation) error {
	most := t.host.Settings().Get().MaxAgentChildren
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.starting, func(_ api.AgentID, r reservation) bool { return !r.until.IsZero() && time.Now().After(r.until) })
	live := map[api.AgentID]bool{child: true}
	for _, a := range t.roster.Children(want.parent) {
		if a.State != api.Exited {
			live[a.ID] = true
			if !t.starting[a.ID].until.IsZero() {
				delete(t.starting, a.ID)
			}
		}
	}
	for id, r := range t.starting {
		if r.parent == want.parent {
			live[id] = true
		}
	}
	if len(live) > most {
		return api.Errorf(api.Forbidden, "%s is at its limit of %d live children (maxAgentChildren)", want.parent, most).
			WithHint("kill or close one that has finished")
	}
	t.starting[child] = want
	return nil
}

// shapeChild gives a child its place in the tree, and no more freedom than its parent has.
func (t *Tree) shapeChild(ctx context.Context, spec *agent.Spec) error {
	caller := api.CallerOf(ctx).Agent
	if caller == "" && spec.Parent == "" {
		spec.LetParentAnswer = false
		return nil
	}
	parent, known := t.roster.Get(spec.Parent)
	if caller != "" {
		if !known {
			return api.Errorf(api.Unavailable, "this machine has not yet heard of %s", spec.Parent).WithHint("try again in a moment")
		}
		profile, err := t.childProfile(ctx, spec.NewAgent, parent)
		if err != nil {
			return err
		}
		spec.Profile = profile.Name
	}
	label(spec, rootLabel, string(cmp.Or(rootOf(parent), spec.Parent)))
	label(spec, depthLabel, strconv.Itoa(depthOf(parent)+1))
	if spec.Task != "" {
		label(spec, reportLabel, due)
	}
	spec.SystemPrompt = strings.TrimSpace(spec.SystemPrompt + "\n\n" + fmt.Sprintf(childPrompt, spec.Parent))
	return nil
}

func label(spec *agent.Spec, key, value string) {
	if spec.Labels == nil {
		spec.Labels = map[string]string{}
	}
	spec.Labels[key] = value
}

func (t *Tree) childProfile(ctx context.Context, n api.NewAgent, parent api.Agent) (settings.Profile, error) {
	allowed := func(p settings.Profile) bool {
		return !p.Unattended() || parent.Unattended && (p.Name == parent.Profile || p.Kind == api.Shell)
	}
	if n.Profile == "" && (n.Kind == parent.Kind || n.Kind == "") && parent.Kind != api.Shell {
		if p, err := t.host.Choose(ctx, parent.Profile, parent.Kind); err == nil && allowed(p) {
			return p, nil
		}
	}
	p, err := t.host.Choose(ctx, n.Profile, n.Kind)
	if err == nil && n.Profile == "" && !allowed(p) { // the person's default is for the person
		p, err = t.host.Choose(ctx, string(p.Kind), p.Kind)
	}
	switch {
	case err != nil || allowed(p):
		return p, err
	case p.Kind == api.Shell:
		return p, api.Errorf(api.Forbidden, "only an unattended agent may start a shell").WithHint("run the command yourself")
	}
	return p, api.Errorf(api.Forbidden, "the profile %s does not prompt, and is not its parent's", p.Name)
}

// everyAgent are the tools' operations that no role takes away.
var everyAgent = []*api.Decl{api.AgentsList.Decl, api.AgentsQueue.Decl, api.AgentsRename.Decl, api.AgentsReport.Decl}

func hasTool(a api.Agent, op *api.Decl) bool {
	only := a.Labels[ToolsLabel]
	return only == "" || slices.Contains(strings.Split(only, ","), op.Name)
}

func (t *Tree) guard(ctx context.Context, call api.Call) error {
	caller, isAgent := t.roster.Get(call.Caller.Agent)
	if !isAgent || call.Caller.Remote() { // its own machine has applied these
		return nil
	}
	switch op := call.Op; {
	case op == api.AgentsStart.Decl && ctx.Value(counted{}) == nil:
		return api.Errorf(api.Forbidden, "an agent starts others with agents.new")
	case !op.Internal && (op.Tool || !op.ReadOnly) && !hasTool(caller, op) && !slices.Contains(everyAgent, op):
		return api.Errorf(api.Forbidden, "the role %s does not include %s", caller.Role, op.Name)
	case op == api.AgentsResume.Decl || op == api.AgentsReopen.Decl:
		if child, _ := t.roster.Get(call.Agent); child.State == api.Exited {
			return t.reserve(child.ID, reservation{child.Parent, time.Now().Add(resumeTakes)})
		}
	}
	return nil
}

func (t *Tree) tools(ctx context.Context, _ api.None) ([]string, error) {
	caller, isAgent := t.roster.Get(api.CallerOf(ctx).Agent)
	names := []string{}
	for _, op := range api.Declarations() {
		switch {
		case !op.Tool, isAgent && op.Agents == api.NoAgents:
		case op == api.AgentsReport.Decl:
			if caller.Parent != "" {
				names = append(names, op.Name)
			}
		case hasTool(caller, op) && !slices.ContainsFunc(t.Hide, func(hide func(api.Agent, *api.Decl) bool) bool { return hide(caller, op) }):
			names = append(names, op.Name)
		}
	}
	return names, nil
}
