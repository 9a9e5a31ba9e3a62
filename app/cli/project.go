package cli

import "github.com/urfave/cli/v2"

func projectCommands() []*cli.Command { return nil }
