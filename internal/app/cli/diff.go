package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show a run's changes as a patch", ArgsUsage: "[RUN]",
		Description: runArgumentHelp + `

Examples:
  nestbox diff
  nestbox diff --stat 5396eb
  nestbox diff --agent 3 | git apply --reject`,
		Flags: append(settingFlags(), agentIDFlag(), boolFlag("stat", "list the changed files instead of the patch")),
		Action: withRecord(func(c *cli.Context, record *undo.Record) error {
			return showChanges(c.Context, os.Stdout, record, c.String("agent"), c.Bool("stat"))
		}),
	}
}

// showChanges prints a run's patch, with control characters escaped if it goes to a terminal.
func showChanges(ctx context.Context, to *os.File, record *undo.Record, agent string, stat bool) error {
	out := bufio.NewWriter(to)
	var w io.Writer = out
	var whole bytes.Buffer
	if tui.IsTerminal(to) {
		w = &whole
	}
	omitted, err := record.Show(ctx, w, agent, stat)
	_, _ = out.WriteString(tui.Safe(whole.String()))
	err = errors.Join(err, out.Flush())
	if err == nil && len(omitted) > 0 {
		say("not in the patch, which cannot hold empty directories, some modes, git directories or secrets: " +
			truncate.List(omitted))
	}
	return err
}
