package cli

import "github.com/urfave/cli/v2"

func wallCommands() []*cli.Command { return nil }
