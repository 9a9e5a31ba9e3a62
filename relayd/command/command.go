// Package command is the command line of hesper-relay.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/relayd"
)

var (
	errUsage       = errors.New("see `hesper-relay help`")
	errUnavailable = errors.New("the relay is not healthy")
)

func usagef(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), errUsage)
}

// Main runs the command line args and returns the exit code.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	onUsageError := func(_ *cli.Context, err error, _ bool) error { return usagef("%v", err) }
	app := &cli.App{
		Name:           "hesper-relay",
		Usage:          "connect Hesper machines that cannot reach each other",
		Commands:       []*cli.Command{serveCommand(), inviteCommand(), membersCommand(), revokeCommand(), healthCommand()},
		Writer:         stdout,
		ErrWriter:      stderr,
		OnUsageError:   onUsageError,
		ExitErrHandler: func(*cli.Context, error) {},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usagef("unknown command %q", c.Args().First())
			}
			return cli.ShowAppHelp(c)
		},
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = onUsageError, true
		command.Flags = append(command.Flags, &cli.BoolFlag{Name: "json", Usage: "print JSON"})
		command.Before = func(c *cli.Context) error {
			if c.NArg() != len(strings.Fields(command.ArgsUsage)) {
				return usagef("usage: hesper-relay %s [options] %s", command.Name, command.ArgsUsage)
			}
			return nil
		}
	}
	if err := app.RunContext(ctx, idLast(args)); err != nil {
		return report(stderr, err, slices.Contains(args, "--json"))
	}
	return 0
}

// idLast lets flags follow the id of revoke, the one argument of this program.
func idLast(args []string) []string {
	if len(args) < 2 || args[1] != "revoke" {
		return args
	}
	for i := 2; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") && strings.TrimLeft(args[i-1], "-") != "state-dir" {
			return slices.Concat(args[:i], args[i+1:], args[i:i+1])
		}
	}
	return args
}

// report uses hesperctl's exit codes and error format.
func report(w io.Writer, err error, asJSON bool) int {
	code, exit := "error", 1
	switch {
	case errors.Is(err, errUsage):
		code, exit = "usage", 2
	case errors.Is(err, relayd.ErrAmbiguous):
		code, exit = "ambiguous", 2
	case errors.Is(err, relayd.ErrNoMember):
		code, exit = "not_found", 3
	case errors.Is(err, errUnavailable), errors.Is(err, relayd.ErrNoAddress):
		code, exit = "unavailable", 4
	}
	if asJSON {
		_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"code": code, "message": err.Error()}})
	} else {
		fmt.Fprintln(w, "error:", err)
	}
	return exit
}

// show prints value with --json, and text otherwise.
func show(c *cli.Context, value any, text string) error {
	if c.Bool("json") {
		return json.NewEncoder(c.App.Writer).Encode(value)
	}
	_, err := fmt.Fprintln(c.App.Writer, text)
	return err
}

func stateDirFlag() cli.Flag {
	return &cli.StringFlag{Name: "state-dir", EnvVars: []string{"HESPER_RELAY_STATE_DIR"}, Usage: "`DIR` of the relay's identity and members"}
}

func announceFlag(env ...string) cli.Flag {
	return &cli.StringSliceFlag{Name: "announce", EnvVars: env,
		Usage: "`ADDRESS` at which machines reach the relay: an IP address, a host, HOST:PORT, wss://HOST or a multiaddress"}
}

// announced drops the empty value that Compose passes for an unset variable.
func announced(c *cli.Context) []string {
	return slices.DeleteFunc(c.StringSlice("announce"), func(s string) bool { return s == "" })
}

func openStore(c *cli.Context) (*relayd.Store, error) {
	if c.String("state-dir") == "" {
		return nil, usagef("--state-dir is required")
	}
	return relayd.OpenStore(c.String("state-dir"))
}
