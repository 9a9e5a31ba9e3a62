//go:build purego

// Command hesper-app is the native window around the wall.
package main

import (
	"fmt"
	"os"

	"hesper/app/window"
)

func main() {
	if err := window.Run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
