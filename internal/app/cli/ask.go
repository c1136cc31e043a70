package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/run/ask"
	"github.com/nestbox/nestbox/orchestrator"
)

func askCommand(signals *signals) *cli.Command {
	return &cli.Command{
		Name: "ask", Usage: "turn a request into one shell command and run it", ArgsUsage: "[REQUEST]",
		Flags: append(agentSettingFlags(config.GroupAsk), noStdinFlag(),
			boolFlag("dry-run", "print the command without running it"),
			boolFlag("no-explain", "do not send the output to the model to be explained"),
			boolFlag("list-files", "tell the model the file names in the current directory"),
			&cli.StringFlag{Name: "save", Usage: "save the command as `NAME` if it succeeds"},
			&cli.StringFlag{Name: "saved", Usage: "run the command that was saved as `NAME`, without a model"}),
		Description: `The model proposes a command, and nestbox asks you first if its risk tier is
above --approve. The command's output goes to stdout and everything else to
stderr. Piped stdin goes to the command. Without a request, nestbox reads one
request after another. In your home directory and in /, the command gets an
empty workspace, unless -C names one.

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
	done, err := useEmptyWorkspace(&options, how)
	if err != nil {
		return err
	}
	defer done()
	return withSession(c.Context, options, commandOutput(cfg), func(s *session) error {
		if !c.Args().Present() && how.Saved == "" {
			return s.askEachLine(c.Context, signals, how)
		}
		// Neither a terminal nor the /dev/null of a cron job is input that the model should be told of.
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
	flush := func() {
		stdout.EndLine()
		stderr.EndLine()
		s.display.Flush()
	}
	how.Stdout, how.Stderr, how.Say = stdout, stderr, func(text string) {
		flush()
		fmt.Fprintln(os.Stderr, tui.Safe(text))
	}
	result, err := s.Ask(ctx, request, how)
	flush()
	exit := commandExit(result, err)
	if err == nil && exit != nil && how.Save != "" {
		say("the command failed, so it is not saved")
	}
	return exit
}

func (s *session) askEachLine(ctx context.Context, signals *signals, how *orchestrator.AskOptions) error {
	return s.eachLine(ctx, signals, lineLoop{
		greeting:       "Say what you want done. Ctrl-C stops a request; q, exit or Ctrl-D leaves.",
		historyFile:    "ask-history",
		extraQuitWords: []string{"退出"},
		handle:         func(ctx context.Context, line string) error { return s.ask(ctx, line, how) },
	})
}
