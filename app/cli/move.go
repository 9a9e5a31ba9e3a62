package cli

import "github.com/urfave/cli/v2"

func moveCommands() []*cli.Command { return nil }
