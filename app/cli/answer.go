package cli

import "github.com/urfave/cli/v2"

func answerCommands() []*cli.Command { return nil }
