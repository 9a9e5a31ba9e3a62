// Package cli is hesperctl. A command parses its arguments, calls operations
// and prints the result, for people or as JSON.
package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

// commands lists every command, in the order of the help.
func commands() []*cli.Command {
	return slices.Concat(
		under("Agents", agentCommands(), attachCommands(), sendCommands(), answerCommands(), lifecycleCommands()),
		under("Projects", projectCommands()),
		under("Machines", poolCommands(), forwardCommands(), moveCommands()),
		under("History and review", historyCommands(), reviewCommands()),
		under("Trees and teams", treeCommands(), teamCommands()),
		under("The wall", wallCommands(), reshapeCommands()),
		under("This installation", daemonCommands(), setupCommands()),
	)
}

func under(category string, groups ...[]*cli.Command) []*cli.Command {
	all := slices.Concat(groups...)
	for _, c := range all {
		c.Category = category
	}
	return all
}

// Main runs hesperctl and returns its exit code.
func Main(args []string) int {
	app := &cli.App{
		Name: "hesperctl", Usage: "one pool of machines for coding agents", Version: api.Version,
		Commands: commands(), DisableSliceFlagSeparator: true,
		ExitErrHandler: func(*cli.Context, error) {}, OnUsageError: usageError, Action: helpOrUnknown,
	}
	prepare(app.Commands)
	args, asJSON := flagsFirst(app.Commands, args)
	err := app.RunContext(context.Background(), args)
	if err == nil {
		return 0
	}
	var status exitStatus
	if errors.As(err, &status) {
		return int(status)
	}
	printError(os.Stderr, api.AsError(err), asJSON)
	return api.CodeOf(err).ExitCode()
}

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (exitStatus) Error() string { return "the command failed" }

// prepare gives every command what all have in common.
func prepare(commands []*cli.Command) {
	for _, c := range commands {
		c.Flags = append(slices.Clip(c.Flags), &cli.BoolFlag{Name: "json", Usage: "print JSON", DisableDefaultText: true})
		c.OnUsageError, c.HideHelpCommand = usageError, true
		if c.Action == nil {
			c.Action = helpOrUnknown
		}
		for _, flag := range c.Flags {
			if b, ok := flag.(*cli.BoolFlag); ok && !b.Value {
				b.DisableDefaultText = true
			}
		}
		prepare(c.Subcommands)
	}
}

func helpOrUnknown(c *cli.Context) error {
	if c.Args().Present() {
		return misuse(c, "there is no command %q", c.Args().First())
	}
	if c.Command.Name == c.App.Name {
		return cli.ShowAppHelp(c)
	}
	return cli.ShowSubcommandHelp(c)
}

func usageError(c *cli.Context, err error, _ bool) error { return misuse(c, "%v", err) }

func misuse(c *cli.Context, format string, args ...any) error {
	return api.Errorf(api.Usage, format, args...).WithHint("see `%s --help`", c.Command.HelpName)
}

// flagsFirst rewrites args as command, flags, "--", arguments, because the
// parser stops reading flags at the first argument.
func flagsFirst(commands []*cli.Command, args []string) (ordered []string, asJSON bool) {
	path := args[:1:1]
	var flags, rest []string
	var known []cli.Flag
	for i := 1; i < len(args); i++ {
		arg := args[i]
		next := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
		switch {
		case arg == "--":
			rest, i = append(rest, args[i+1:]...), len(args)
		case isFlag(arg):
			asJSON = asJSON || arg == "--json" || arg == "-json" || arg == "--json=true"
			flags = append(flags, arg)
			if takesValue(known, arg) {
				if i++; i == len(args) {
					return slices.Concat(path, flags), asJSON // the parser names the missing value
				}
				flags = append(flags, args[i])
			}
		case next >= 0 && len(rest) == 0:
			path, known, commands = append(path, arg), commands[next].Flags, commands[next].Subcommands
		default:
			rest = append(rest, arg)
		}
	}
	if len(path) == 1 && len(rest) > 0 {
		flags = nil // they belong to a command that does not exist
	}
	return slices.Concat(path, flags, []string{"--"}, rest), asJSON
}

// isFlag is false for a prompt that happens to start with a dash, like a list.
func isFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return len(arg) > 1 && arg[0] == '-' && !strings.ContainsAny(name, " \t\n")
}

func takesValue(known []cli.Flag, arg string) bool {
	return slices.ContainsFunc(known, func(flag cli.Flag) bool {
		valued, ok := flag.(cli.DocGenerationFlag)
		return ok && valued.TakesValue() && slices.Contains(flag.Names(), strings.TrimLeft(arg, "-"))
	})
}
