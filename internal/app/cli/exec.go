package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
)

func execCommand() *cli.Command {
	return &cli.Command{
		Name: "exec", Usage: "run one command in the sandbox, without an agent", ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Flags: slices.Concat(
			settingFlags(config.GroupSandbox, config.GroupLimits), gatewayFlags(), []cli.Flag{
				boolFlag("test", "run the project's setup.test_command, at its root, in place of COMMAND"),
				noStdinFlag(),
			}),
		Description: `stdin, stdout, stderr and the exit code pass through. The exit code is 124 after
a timeout, and 125 if nestbox itself fails. At a terminal, the command gets a
terminal and has no timeout. Flags go before the command. Those for the model
and the budget need --model-gateway.

Examples:
  nestbox exec -- make test
  nestbox exec --test
  nestbox exec --memory 512m --read-only -- python3 analyse.py < data.csv
  nestbox exec --model-gateway --max-tokens 500k -- python3 my_agent.py
  nestbox exec -- bash`,
		Action: execAction,
	}
}

func execAction(c *cli.Context) error {
	if !c.Args().Present() && !c.Bool("test") {
		return errors.New("there is no command to run; write `nestbox exec -- COMMAND`")
	}
	cfg, options, err := loadOptions(c)
	if err != nil {
		return err
	}
	argv := c.Args().Slice()
	if c.Bool("test") {
		if argv, err = testCommand(c, cfg); err != nil {
			return err
		}
	}
	if options.Model, err = gatewayModel(c, cfg); err != nil {
		return err
	}
	command := orchestrator.Command{Argv: argv, ModelGateway: options.Model != nil}
	return execute(c, options, commandOutput(cfg), command)
}

// execute is a whole run of one command, with the streams of nestbox itself.
func execute(c *cli.Context, options orchestrator.Options, out output, command orchestrator.Command) error {
	if tui.IsTerminal(os.Stdin) && !c.Bool("no-stdin") {
		// What is typed belongs to the command.
		options.Ask = nil
	}
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if !c.Bool("no-stdin") {
		command.Stdin = os.Stdin
	}
	return withSession(c.Context, options, out, func(s *session) error {
		return s.exec(c.Context, command)
	})
}

// exec runs the command, and gives it the user's terminal if stdin and stdout are one.
func (s *session) exec(ctx context.Context, command orchestrator.Command) error {
	s.display.Flush()
	if command.Stdin != nil && tui.IsTerminal(os.Stdin) && tui.IsTerminal(os.Stdout) {
		sizes, restore, err := tui.Attach()
		if err != nil {
			return err
		}
		defer restore()
		command.Terminal = sizes
		if tui.IsTerminal(os.Stderr) {
			command.Stderr = nil
		}
	}
	return commandExit(s.Exec(ctx, command))
}

// execError gives every failure of nestbox itself one exit code, so that it cannot be mistaken for the command's.
func execError(err error) error {
	exit, hasCode := errors.AsType[exitError](err)
	if err == nil || hasCode && exit.err == nil || errors.Is(err, errInterrupted) {
		return err
	}
	return exitError{err, exitSandbox}
}
