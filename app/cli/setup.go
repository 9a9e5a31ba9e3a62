package cli

import "github.com/urfave/cli/v2"

func setupCommands() []*cli.Command { return nil }
