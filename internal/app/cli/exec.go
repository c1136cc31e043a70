package cli

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

func execCommand() *cli.Command {
	return &cli.Command{
		Name: "exec", Usage: "run one command in the sandbox, without an agent", ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Flags: slices.Concat(settingFlags(config.GroupSandbox, config.GroupLimits), gatewayFlags(), []cli.Flag{noStdinFlag()}),
		Description: `stdin, stdout, stderr and the exit code pass through. The exit code is 124 after
a timeout, and 125 if nestbox itself fails. At a terminal, the command gets a
terminal and has no timeout. Flags go before the command. Those for the model
and the budget need --model-gateway.

Examples:
  nestbox exec -- make test
  nestbox exec --memory 512m --read-only -- python3 analyse.py < data.csv
  nestbox exec --model-gateway --max-tokens 500k -- python3 my_agent.py
  nestbox exec -- bash`,
		Action: execAction,
	}
}

func execAction(c *cli.Context) error {
	if !c.Args().Present() {
		return errors.New("there is no command to run; write `nestbox exec -- COMMAND`")
	}
	cfg, err := loadConfig(c)
	if err != nil {
		return err
	}
	options, err := runOptions(c, cfg)
	if err != nil {
		return err
	}
	if options.Model, err = gatewayModel(c, cfg); err != nil {
		return err
	}
	if tui.IsTerminal(os.Stdin) && !c.Bool("no-stdin") {
		// What is typed belongs to the command.
		options.Ask = nil
	}
	// A script gets the command's own stderr.
	return withSession(c.Context, options, warnings(cfg, cfg.Review || tui.IsTerminal(os.Stderr)), func(s *session) error {
		command := orchestrator.Command{Argv: c.Args().Slice(), Stdout: os.Stdout, Stderr: os.Stderr, ModelGateway: options.Model != nil}
		if !c.Bool("no-stdin") {
			command.Stdin = os.Stdin
		}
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
		result, err := s.Exec(c.Context, command)
		switch {
		case errors.Is(err, syscall.EPIPE) && !errors.Is(err, orchestrator.ErrSandbox):
			return commandExit(exitBrokenPipe)
		case err != nil:
			return err
		case slices.Contains(result.Hit, sandbox.LimitTime):
			return commandExit(exitTimeout)
		case result.ExitCode != 0:
			return commandExit(result.ExitCode)
		}
		return nil
	})
}

// execError gives every failure of nestbox's own one code, so that it cannot be taken for the command's.
func execError(err error) error {
	if exit, ok := errors.AsType[exitError](err); err == nil || ok && exit.err == nil || errors.Is(err, errInterrupted) {
		return err
	}
	return exitError{err, exitSandbox}
}
