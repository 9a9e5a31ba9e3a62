package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/app/setup"
	"hesper/node/api"
)

func completion(s *session) error {
	if !s.Bool("for") {
		script, known := setup.Completions[s.arg(0)]
		if !known {
			return misuse(s.Context, "there is completion for bash, zsh and fish, not for %q", s.arg(0))
		}
		return s.print(map[string]string{"script": script}, func() { s.out.write(script) })
	}
	_ = os.Setenv("HESPER_NO_AUTOSTART", "1") // Tab starts nothing
	words := s.Args().Slice()
	for _, candidate := range s.candidates(words[:len(words)-1], words[len(words)-1]) {
		if strings.HasPrefix(candidate, words[len(words)-1]) {
			s.out.line("%s", candidate)
		}
	}
	return nil
}

func (s *session) candidates(before []string, word string) (found []string) {
	command := &cli.Command{Subcommands: s.App.Commands}
	for _, w := range before {
		if at := slices.IndexFunc(command.Subcommands, func(c *cli.Command) bool { return c.HasName(w) }); at >= 0 {
			command = command.Subcommands[at]
		}
	}
	switch last := strings.Join(before[max(0, len(before)-1):], ""); {
	case isFlag(last) && takesValue(command.Flags, last):
		return s.flagValues(strings.TrimLeft(last, "-"))
	case strings.HasPrefix(word, "-"):
		return namesOf(command.Flags, func(f cli.Flag) string { return "--" + f.Names()[0] })
	case len(command.Subcommands) > 0:
		return namesOf(command.Subcommands, func(c *cli.Command) string { return c.Name })
	case strings.HasPrefix(command.ArgsUsage, "ID") && (last == command.Name || strings.HasPrefix(command.ArgsUsage, "ID...")):
		return s.flagValues("agent")
	}
	return nil
}

func (s *session) flagValues(flag string) []string {
	switch flag {
	case "agent":
		agents, _ := api.AgentsList.Call(s.ctx, s, api.ListAgents{})
		return append(namesOf(agents, func(a api.Agent) string { return a.Name }), namesOf(agents, func(a api.Agent) string { return string(a.ID) })...)
	case "machine", "to", "on", "standby":
		machines, _ := api.MachinesList.Call(s.ctx, s, api.None{})
		return namesOf(machines, func(m api.Machine) string { return m.Name })
	case "project":
		projects, _ := api.ProjectsList.Call(s.ctx, s, api.None{})
		return namesOf(projects, func(p api.Project) string { return p.Name })
	case "profile":
		profiles, _ := api.ProfilesList.Call(s.ctx, s, api.On{})
		return namesOf(slices.DeleteFunc(profiles, func(p api.Profile) bool { return !p.Installed }), func(p api.Profile) string { return p.Name })
	case "kind":
		return namesOf(api.Kinds, func(k api.Kind) string { return string(k) })
	case "until":
		return append(namesOf(api.States, func(state api.State) string { return string(state) }), "settled", "needs-you")
	}
	return nil
}

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}
