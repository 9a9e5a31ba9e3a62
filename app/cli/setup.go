package cli

import (
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/app/setup"
	"hesper/node/api"
)

func setupCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "setup", Usage: "install the service, the skill and shell completions", Action: action(0, 0, runSetup), Flags: []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "only say what would change"},
			&cli.BoolFlag{Name: "mcp", Usage: "also register the MCP server with the agent CLIs"},
			&cli.BoolFlag{Name: "no-skills", Usage: "leave the skill out"},
			&cli.BoolFlag{Name: "login-item", Usage: "also open the window at login"},
			&cli.BoolFlag{Name: "allow-shell", Usage: "let controlling machines start shells and forward ports here"},
			&cli.BoolFlag{Name: "uninstall", Usage: "remove all that setup installed; settings, state and agents stay"}}},
		{Name: "doctor", Usage: "check this machine, and say how to cure each fault", Action: action(0, 0, doctor)},
		{Name: "completion", Usage: "print the completion script for bash, zsh or fish", ArgsUsage: "SHELL", Action: action(1, anyMore, completion),
			Flags: []cli.Flag{&cli.BoolFlag{Name: "for", Usage: "instead print what the last of the given words could become"}}},
	}
}

var actionStyles = map[string]style{"unchanged": dim, "skipped": yellow, "failed": red, "ok": green, "warning": yellow}

func runSetup(s *session) error {
	steps := setup.Run(s.ctx, s.paths, setup.Options{
		DryRun: s.Bool("dry-run"), MCP: s.Bool("mcp"), NoSkills: s.Bool("no-skills"), LoginItem: s.Bool("login-item"),
		AllowShell: s.Bool("allow-shell"), Uninstall: s.Bool("uninstall"), OS: runtime.GOOS, Agrees: s.personAgrees,
	})
	err := s.print(append([]setup.Step{}, steps...), func() {
		var rows [][]cell
		for _, step := range steps {
			if step.Backup != "" {
				step.Note = "(the old one is " + step.Backup + ")"
			}
			detail := strings.ReplaceAll(step.Path+" "+step.Note, s.paths.Home+"/", "~/")
			rows = append(rows, []cell{{step.Action, actionStyles[step.Action]}, {step.What, plain}, {detail, dim}})
		}
		if s.out.table(nil, rows); s.Bool("dry-run") {
			s.out.line("That was a dry run: nothing has changed.")
		} else if len(steps) == 0 {
			s.out.line("Nothing was installed.")
		}
	})
	if slices.ContainsFunc(steps, func(step setup.Step) bool { return step.Action == "failed" }) {
		return api.Errorf(api.Failed, "not every step succeeded")
	}
	return err
}
