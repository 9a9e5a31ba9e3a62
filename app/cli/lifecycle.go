package cli

import "github.com/urfave/cli/v2"

func lifecycleCommands() []*cli.Command { return nil }
