package cli

import "github.com/urfave/cli/v2"

func treeCommands() []*cli.Command { return nil }
