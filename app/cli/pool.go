package cli

import "github.com/urfave/cli/v2"

func poolCommands() []*cli.Command { return nil }
