// Command hesperctl is Hesper's command line.
package main

import (
	"os"

	"hesper/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
