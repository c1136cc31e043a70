package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/version"
)

const description = `Every command and every subagent runs in a single-use container, with your
project (the workspace) mounted and, by default, no network.

Examples:
  nestbox demo                           see it work, without an API key
  nestbox "make the failing test pass"   do one task and print the answer
  git diff | nestbox run "review this"   add piped input to the task
  nestbox undo                           revert the last run's changes
  nestbox exec -- make test              run one command, without a model
  nestbox                                start a conversation`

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
		Name:        "nestbox",
		Usage:       "an agent with one tool, bash, in single-use containers",
		UsageText:   "nestbox [flags]\nnestbox [flags] \"TASK\"\nnestbox COMMAND [flags] [arguments]",
		Version:     version.Long(),
		Description: description,
		Flags:       append(agentFlags(), attachFlag()),
		Action:      func(c *cli.Context) error { return conversationAction(c, signals) },
		Commands: []*cli.Command{
			runCommand(), askCommand(signals), resumeCommand(signals), execCommand(), mapCommand(),
			withCommand(),
			diffCommand(), undoCommand(), applyCommand(),
			runsCommand(), logCommand(), verifyCommand(), reportCommand(),
			checkCommand(), mcpCommand(), acpCommand(),
			demoCommand(), doctorCommand(), initCommand(), configCommand(),
			cleanCommand(), completionCommand(), helpCommand(),
		},
		// A path or a value may hold commas.
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		// The default handler exits the process, which would skip the clean-up.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, command := range app.Commands {
		// With urfave/cli's own help, a task such as "help" would be taken for a subcommand.
		command.HideHelp = true
		command.OnUsageError = onUsageError
	}
	return app
}
