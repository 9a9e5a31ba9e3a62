// Command hesper-keeper holds one agent's terminal, and is its hook command.
package main

import (
	"os"

	"hesper/pty/keeper"
)

const usage = `hesper-keeper holds one agent's terminal. hesperd starts it.

  hesper-keeper hook [--wait] [ARG...]   give standard input to this agent's keeper
`

func main() {
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == "hook":
		// Silent, and always 0: an agent shows a hook's errors, or obeys its exit code.
		_ = keeper.RunHook(args[1:])
	case len(args) == 2 && args[0] == "run":
		if err := keeper.Run(args[1]); err != nil {
			os.Stderr.WriteString("hesper-keeper: " + err.Error() + "\n")
			os.Exit(1)
		}
	default:
		os.Stderr.WriteString(usage)
		os.Exit(2)
	}
}
