package cli

import "github.com/urfave/cli/v2"

func reshapeCommands() []*cli.Command { return nil }
