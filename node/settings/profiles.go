package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"hesper/node/api"
)

// Profile is a way to start an agent. The driver of its kind adds flags to
// Argv. A shell profile without Argv runs the user's login shell.
type Profile struct {
	Name string            `json:"-"`
	Kind api.Kind          `json:"kind"`
	Argv []string          `json:"argv"`
	Env  map[string]string `json:"env"`
}

var builtIn = map[string]Profile{
	"claude":            {Kind: api.Claude, Argv: []string{"claude"}},
	"codex":             {Kind: api.Codex, Argv: []string{"codex"}},
	"opencode":          {Kind: api.OpenCode, Argv: []string{"opencode"}},
	"claude-auto-rc":    {Kind: api.Claude, Argv: []string{"claude", "--permission-mode", "auto", "--remote-control"}},
	"claude-unattended": {Kind: api.Claude, Argv: []string{"claude", "--dangerously-skip-permissions", "--remote-control"}},
	"codex-unattended":  {Kind: api.Codex, Argv: []string{"codex", "--dangerously-bypass-approvals-and-sandbox"}},
	"shell":             {Kind: api.Shell},
}

// unattendedArgs are the flags and flag values with which a CLI acts unasked.
var unattendedArgs = []string{
	"--dangerously-skip-permissions", "--allow-dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox",
	"--yolo", "--full-auto", "--auto", "auto", "bypassPermissions", "acceptEdits", "dontAsk", "never", "danger-full-access",
}

// Unattended reports whether the profile runs things without asking.
func (p Profile) Unattended() bool {
	return p.Kind == api.Shell || slices.ContainsFunc(p.Argv, func(arg string) bool {
		value := arg[strings.LastIndexByte(arg, '=')+1:]
		return slices.Contains(unattendedArgs, strings.Trim(value, `"'`))
	})
}

func checkProfiles(profiles *map[string]Profile) error {
	for name, p := range *profiles {
		if err := p.check(name); err != nil {
			return Invalid(fmt.Errorf("profile %q: %w", name, err), name)
		}
	}
	return nil
}

func (p Profile) check(name string) error {
	if name == "" || api.Line(name, 64) != name {
		return errors.New("a name is one short line")
	}
	if err := CheckKind(p.Kind); err != nil {
		return err
	}
	if p.Kind == api.ACP && len(p.Argv) == 0 {
		return errors.New("an acp profile needs argv")
	}
	if len(p.Argv) > 0 && p.Argv[0] == "" {
		return errors.New("argv starts with an empty program")
	}
	for variable := range p.Env {
		if variable == "" || strings.ContainsAny(variable, "=\x00") {
			return fmt.Errorf("%q cannot name a variable", variable)
		}
	}
	return nil
}

// Profiles lists the built-in profiles and the user's, by name.
func (s *Store) Profiles() []Profile {
	own := s.profiles.Get()
	var all []Profile
	add := func(name string, p Profile) {
		if p.Name = name; len(p.Argv) == 0 {
			p.Argv = builtIn[string(p.Kind)].Argv
		}
		all = append(all, p)
	}
	for name, p := range own {
		add(name, p)
	}
	for name, p := range builtIn {
		if _, replaced := own[name]; !replaced {
			add(name, p)
		}
	}
	slices.SortFunc(all, func(a, b Profile) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Profile finds a profile by name.
func (s *Store) Profile(name string) (Profile, error) {
	for _, p := range s.Profiles() {
		if norm.NFC.String(p.Name) == norm.NFC.String(name) {
			return p, nil
		}
	}
	missing := api.Errorf(api.NotFound, "no profile named %q", name)
	if problem := s.profiles.problem(); problem != nil {
		return Profile{}, missing.WithHint("%v", problem)
	}
	return Profile{}, missing.WithHint("`hesperctl profiles` lists them")
}

// ProfileFor returns the default profile of a kind.
func (s *Store) ProfileFor(kind api.Kind) (Profile, error) {
	if err := CheckKind(kind); err != nil {
		return Profile{}, err
	}
	if name := s.Get().Defaults.Kinds[kind]; name != "" {
		return s.Profile(name)
	}
	return s.Profile(string(kind))
}
