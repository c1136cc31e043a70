// nestbox is a command-line agent that runs every command and every subagent in a single-use container.
package main

import (
	"os"

	"github.com/nestbox/nestbox/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
