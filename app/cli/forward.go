package cli

import "github.com/urfave/cli/v2"

func forwardCommands() []*cli.Command { return nil }
