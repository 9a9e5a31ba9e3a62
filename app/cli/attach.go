package cli

import "github.com/urfave/cli/v2"

func attachCommands() []*cli.Command { return nil }
