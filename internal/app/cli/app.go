package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/version"
)

const description = `Every command and every subagent runs in a single-use container with the workspace mounted.

Examples:
  nestbox demo                               see it work, with no key
  nestbox "make the failing test pass"       one task; the answer goes to stdout
  git diff | nestbox run "review this"       piped input is added to the task
  nestbox undo                               take the last run's changes back
  nestbox exec -- make test                  one command in the sandbox, with no model
  nestbox                                    a conversation`

func runApp(signals *signals, args []string) error {
	app := newApp(signals)
	name, args, err := arrange(app, args)
	if err == nil {
		err = app.RunContext(signals.ctx, append([]string{app.Name}, args...))
	}
	if name == "exec" {
		return execError(err)
	}
	return err
}

func newApp(signals *signals) *cli.App {
	onUsageError := func(_ *cli.Context, err error, _ bool) error { return usageError(err) }
	app := &cli.App{
		Name: "nestbox", Usage: "an agent with one tool, bash, in single-use containers", Version: version.Long(),
		UsageText:   "nestbox [flags]\nnestbox [flags] \"TASK\"\nnestbox COMMAND [flags] [arguments]",
		Description: description, Flags: agentFlags(),
		Action: func(c *cli.Context) error { return converse(c, signals) },
		Commands: []*cli.Command{
			runCommand(), askCommand(signals), resumeCommand(signals), execCommand(), mapCommand(), diffCommand(), undoCommand(), applyCommand(),
			runsCommand(), logCommand(), verifyCommand(), reportCommand(), checkCommand(), mcpCommand(),
			demoCommand(), doctorCommand(), configCommand(), cleanCommand(), completionCommand(),
		},
		// A path or a value may hold commas.
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		// The default handler exits the process, which would skip the clean-up.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, command := range app.Commands {
		// Otherwise a task such as "help" would be taken for a subcommand.
		command.HideHelpCommand, command.OnUsageError = true, onUsageError
	}
	return app
}
