package cli

import "github.com/urfave/cli/v2"

func historyCommands() []*cli.Command { return nil }
