package cli

import "github.com/urfave/cli/v2"

func teamCommands() []*cli.Command { return nil }
