// Command hesper-acp is the terminal of an agent that speaks the Agent Client
// Protocol. hesperd starts it.
package main

import (
	"context"
	"fmt"
	"os"

	"hesper/node/api"
	"hesper/node/driver/acp/client"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "hesper-acp is started by hesperd, for a profile of kind acp")
		os.Exit(2)
	}
	if err := client.Run(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, api.Plain(err.Error()))
		os.Exit(1)
	}
}
