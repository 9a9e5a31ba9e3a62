// Command hesper-demo shows Hesper on throw-away machines; `make demo` runs it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"hesper/node/nodetest"
	"hesper/node/nodetest/demo"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := nodetest.Run(os.Stderr, func(t nodetest.T) { demo.Play(ctx, t, os.Stdin, os.Stdout) })
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
