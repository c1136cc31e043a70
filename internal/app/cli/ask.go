package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/run/ask"
	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

func askCommand(signals *signals) *cli.Command {
	return &cli.Command{
		Name: "ask", Usage: "turn a request into one shell command and run it", ArgsUsage: "[REQUEST]",
		Flags: append(settingFlags(config.GroupModel, config.GroupSandbox, config.GroupLimits, config.GroupBudget, config.GroupAsk),
			noStdinFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "print the command without running it", DisableDefaultText: true},
			&cli.BoolFlag{Name: "no-explain", Usage: "do not send the output to the model to be explained", DisableDefaultText: true},
			&cli.BoolFlag{Name: "list-files", Usage: "tell the model the file names in the current directory", DisableDefaultText: true},
			&cli.StringFlag{Name: "save", Usage: "save the command as `NAME` if it succeeds"},
			&cli.StringFlag{Name: "saved", Usage: "run the command that was saved as `NAME`, without a model"}),
		Description: `The model proposes a command, and nestbox asks you first if its risk tier is
above --approve. The command's output goes to stdout and everything else to
stderr. Piped stdin goes to the command. Without a request, nestbox reads one
request after another.

Examples:
  nestbox ask "the ten IPs with most requests in access.log"
  zcat access.log.gz | nestbox ask --save errors "count the 5xx responses"
  nestbox ask --saved errors < access.log`,
		Action: func(c *cli.Context) error { return askAction(c, signals) },
	}
}

func askAction(c *cli.Context, signals *signals) error {
	if err := checkAskFlags(c); err != nil {
		return usageError(err)
	}
	cfg, err := loadConfig(c)
	if err != nil {
		return err
	}
	cfg.Temperature, cfg.Timeout = &cfg.AskTemperature, cfg.AskTimeout
	options, err := runOptions(c, cfg)
	if err == nil && !c.IsSet("saved") {
		options.Model, err = newModel(cfg)
	}
	if err != nil {
		return err
	}
	how := &orchestrator.AskOptions{
		DryRun: c.Bool("dry-run"), NoExplain: c.Bool("no-explain"), ListFiles: c.Bool("list-files"),
		MaxLength: cfg.AskMaxLength, Save: c.String("save"), Saved: c.String("saved"),
	}
	return withSession(c.Context, options, warnings(cfg, cfg.Review || tui.IsTerminal(os.Stderr)), func(s *session) error {
		if !c.Args().Present() && how.Saved == "" {
			return s.askEachLine(c.Context, signals, how)
		}
		// The stdin of a cron job is a device too, and holds nothing to tell the model of.
		if info, err := os.Stdin.Stat(); err == nil && info.Mode()&fs.ModeCharDevice == 0 && !c.Bool("no-stdin") {
			how.Stdin = os.Stdin
		}
		return s.ask(c.Context, strings.Join(c.Args().Slice(), " "), how)
	})
}

func checkAskFlags(c *cli.Context) error {
	switch {
	case c.IsSet("saved") && c.Args().Present():
		return errors.New("--saved takes no request; leave out one of them")
	case c.IsSet("saved"):
		return ask.CheckName(c.String("saved"))
	case c.IsSet("save") && !c.Args().Present():
		return errors.New("--save needs a request; write `nestbox ask --save NAME REQUEST`")
	case c.IsSet("save"):
		return ask.CheckName(c.String("save"))
	case c.Bool("no-stdin") && !c.Args().Present():
		return errors.New("a conversation reads stdin; give a request, or leave out --no-stdin")
	}
	return nil
}

// ask answers one request, and returns the command's exit code as an error.
func (s *session) ask(ctx context.Context, request string, how *orchestrator.AskOptions) error {
	stdout, stderr := tui.NewStream(os.Stdout), tui.NewStream(os.Stderr)
	settle := func() {
		stdout.EndLine()
		stderr.EndLine()
		s.display.Flush()
	}
	how.Stdout, how.Stderr, how.Say = stdout, stderr, func(text string) {
		settle()
		fmt.Fprintln(os.Stderr, tui.Safe(text))
	}
	result, err := s.Ask(ctx, request, how)
	settle()
	switch {
	case errors.Is(err, syscall.EPIPE) && !errors.Is(err, orchestrator.ErrSandbox):
		return commandExit(exitBrokenPipe)
	case err != nil:
		return err
	case slices.Contains(result.Hit, sandbox.LimitTime):
		err = commandExit(exitTimeout)
	case result.ExitCode != 0:
		err = commandExit(result.ExitCode)
	}
	if err != nil && how.Save != "" {
		say("the command failed, so it is not saved")
	}
	return err
}

func (s *session) askEachLine(ctx context.Context, signals *signals, how *orchestrator.AskOptions) error {
	state, err := appdir.State()
	if err != nil {
		return usageError(err)
	}
	attended := tui.IsTerminal(os.Stdin)
	if s.display.Flush(); attended {
		fmt.Fprintln(os.Stderr, "Say what you want done. Ctrl-C stops a request; q, exit or Ctrl-D leaves.")
	}
	prompt := tui.NewPrompt(filepath.Join(state, "ask-history"))
	defer prompt.Close()
	for {
		line, err := prompt.Read(ctx)
		switch {
		case errors.Is(err, io.EOF) && attended:
			fmt.Fprintln(os.Stderr)
			return nil
		case errors.Is(err, io.EOF), slices.Contains([]string{"q", "exit", "quit", "/exit", "/quit", "退出"}, line):
			return nil
		case err != nil:
			return promptError(err)
		case line == "":
			continue
		}
		prompt.Remember(line)
		turn, done := signals.forTurn()
		err = s.ask(turn, line, how)
		done()
		// A script that feeds the conversation must learn of a failed request.
		if err != nil && (!attended || s.Err() != nil || ctx.Err() != nil) {
			return err
		} else if err != nil {
			say(err.Error())
		}
	}
}
