package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/completion"
)

func completionCommand() *cli.Command {
	formats := completion.Formats()
	return &cli.Command{
		Name: "completion", Usage: "print a shell's completion script, or the man page",
		ArgsUsage: strings.Join(formats, " | "),
		Description: `A script lists the commands and flags of this version and never calls nestbox.
If you save one to a file, generate it again after an upgrade.

Examples:
  eval "$(nestbox completion bash)"    # in ~/.bashrc
  source <(nestbox completion zsh)     # in ~/.zshrc, after compinit
  nestbox completion fish > ~/.config/fish/completions/nestbox.fish
  nestbox completion man | man -l -`,
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !slices.Contains(formats, c.Args().First()) {
				return usageError(errors.New("`nestbox completion` takes one of " + strings.Join(formats, ", ")))
			}
			return completion.Write(os.Stdout, c.Args().First(), describeApp(newApp(nil)))
		},
	}
}
