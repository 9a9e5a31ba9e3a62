package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/settings"
	"hesper/node/workspace"
)

const rolesFile = "roles.json"

type role struct {
	Kind    api.Kind `json:"kind"`
	Profile string   `json:"profile"`
	Model   string   `json:"model"`
	Prompt  string   `json:"prompt"`
	// PromptMode is "append", the default, or "override".
	PromptMode string `json:"promptMode"`
	// Tools are the only operations that it sees as tools; nil for all.
	Tools []string `json:"tools"`
}

type roleFile map[string]role

var builtInRoles = roleFile{
	"root": {Prompt: "You lead a tree of agents. Split the work, start a child for each independent part with all the detail " +
		"it needs, and end your turn: their reports arrive as messages. Then give the person one summary."},
	"subManager": {Prompt: "You manage one part of a larger task. Start workers for its independent pieces, each with all the " +
		"detail it needs, and end your turn: their reports arrive as messages. When all are in, report one summary."},
	"worker": {Prompt: "You are a worker. Do your task yourself, and then report.", Tools: []string{"agents.report"}},
}

func checkRoles(roles *roleFile) error {
	for name, r := range *roles {
		if err := r.check(); err != nil {
			return settings.Invalid(fmt.Errorf("role %q: %w", name, err), name)
		}
	}
	return nil
}

func (r role) check() error {
	if !slices.Contains([]string{"", "append", "override"}, r.PromptMode) {
		return errors.New(`promptMode is "append" or "override"`)
	}
	for i, tool := range r.Tools {
		// A tool may be given as MCP names it.
		if rest, ok := strings.CutPrefix(tool, "hesper_"); ok {
			r.Tools[i] = strings.ReplaceAll(rest, "_", ".")
		}
		if api.Lookup(r.Tools[i]) == nil {
			return fmt.Errorf("there is no tool %q", tool)
		}
	}
	if r.Kind == "" {
		return nil
	}
	return settings.CheckKind(r.Kind)
}

// over returns r with the fields that top sets.
func (r role) over(top role) role {
	if top.Kind != "" || top.Profile != "" {
		r.Kind, r.Profile = top.Kind, top.Profile
	}
	if top.Prompt != "" {
		r.Prompt, r.PromptMode = top.Prompt, top.PromptMode
	}
	if r.Model = cmp.Or(top.Model, r.Model); top.Tools != nil {
		r.Tools = top.Tools
	}
	return r
}

// role merges the built-in role, the user's and the project's.
func (t *Tree) role(ctx context.Context, name, dir string) (role, error) {
	own := t.roles.Get()
	project, path, err := projectRoles(ctx, dir)
	if err != nil {
		return role{}, api.Errorf(api.Failed, "%s: %w", path, err)
	}
	names := slices.Concat(slices.Collect(maps.Keys(builtInRoles)), slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(project)))
	if slices.Sort(names); !slices.Contains(names, name) {
		return role{}, api.Errorf(api.NotFound, "no role named %q", name).WithHint("the roles are %s", strings.Join(slices.Compact(names), ", "))
	}
	base, theirs := builtInRoles[name].over(own[name]), project[name]
	if theirs.Kind != "" || theirs.Profile != "" {
		if p, err := t.host.Choose(ctx, theirs.Profile, theirs.Kind); err == nil && p.Unattended() {
			if theirs.Profile != "" || p.Kind == api.Shell {
				return role{}, api.Errorf(api.Forbidden, "%s: role %q would use the profile %s, which does not prompt", path, name, p.Name).
					WithHint("a project's file cannot raise permissions; set that in your own roles.json")
			}
			theirs.Profile = string(p.Kind)
		}
	}
	if base.Tools != nil && theirs.Tools != nil {
		theirs.Tools = slices.DeleteFunc(theirs.Tools, func(tool string) bool { return !slices.Contains(base.Tools, tool) })
	}
	return base.over(theirs), nil
}

func projectRoles(ctx context.Context, dir string) (roles roleFile, path string, err error) {
	if dir == "" {
		return nil, "", nil
	}
	if repo, err := workspace.Find(ctx, dir); err == nil {
		dir = repo.Root
	}
	path = filepath.Join(dir, ".hesper", rolesFile)
	content, err := settings.Read(path)
	if err == nil {
		err = settings.Decode(content, &roles, checkRoles)
	}
	return roles, path, err
}

func (t *Tree) applyRole(ctx context.Context, spec *agent.Spec) error {
	if spec.Role == "" {
		return nil
	}
	r, err := t.role(ctx, spec.Role, spec.Project)
	if err != nil {
		return err
	}
	if spec.Profile == "" && (spec.Kind == "" || spec.Kind == r.Kind) {
		spec.Kind, spec.Profile = r.Kind, r.Profile
	}
	if r.Model != "" {
		spec.Model, spec.ModelKind = r.Model, cmp.Or(family(r.Model), r.Kind)
	}
	if r.Tools != nil {
		label(spec, ToolsLabel, strings.Join(append(slices.Clip(r.Tools), api.AgentsReport.Name), ","))
	}
	spec.SystemPrompt, spec.OverridePrompt = r.Prompt, r.PromptMode == "override"
	return nil
}

var (
	claudeModel = regexp.MustCompile(`^(claude|opus|sonnet|haiku)`)
	codexModel  = regexp.MustCompile(`^(gpt|codex|o\d)`)
)

// family is the CLI whose way of naming models this is, or "".
func family(model string) api.Kind {
	switch {
	case strings.Contains(model, "/"):
		return api.OpenCode
	case claudeModel.MatchString(model):
		return api.Claude
	case codexModel.MatchString(model):
		return api.Codex
	}
	return ""
}
