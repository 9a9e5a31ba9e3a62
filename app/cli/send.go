package cli

import "github.com/urfave/cli/v2"

func sendCommands() []*cli.Command { return nil }
