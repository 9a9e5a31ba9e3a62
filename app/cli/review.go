package cli

import "github.com/urfave/cli/v2"

func reviewCommands() []*cli.Command { return nil }
