// Command hesper-relay connects machines that cannot reach each other.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"hesper/relayd/command"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := command.Main(ctx, os.Args, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
