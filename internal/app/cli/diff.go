package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show a run's changes as a patch", ArgsUsage: "[RUN]",
		Description: `At a terminal, ignored files are summed up in one line. A pipe or a file gets
the whole patch.

` + runArgumentHelp + `

Examples:
  nestbox diff
  nestbox diff --stat 5396eb
  nestbox diff --no-ignored > change.patch
  nestbox diff --agent 3 | git apply --reject`,
		Flags: append(settingFlags(), agentIDFlag(), engineFlag(),
			boolFlag("stat", "list the changed files instead of the patch"),
			boolFlag("no-ignored", "leave out the files that git ignores"),
			boolFlag("aside", "show the files that a merge or --protect has set aside")),
		Action: withRecord(func(c *cli.Context, record *undo.Record) error {
			options := undo.ShowOptions{Agent: c.String("agent"), Stat: c.Bool("stat"), Aside: c.Bool("aside")}
			if c.Bool("no-ignored") && options.Aside {
				return usageError(errors.New("--aside shows only ignored files; leave out --no-ignored"))
			} else if c.Bool("no-ignored") {
				options.Ignored = undo.OmitIgnored
			}
			return showChanges(c.Context, os.Stdout, record, options)
		}),
	}
}

// showChanges prints a run's patch. For a terminal it escapes control characters, adds colour, and folds ignored files.
func showChanges(ctx context.Context, to *os.File, record *undo.Record, options undo.ShowOptions) error {
	out := bufio.NewWriter(to)
	var w io.Writer = out
	var whole bytes.Buffer
	if tui.IsTerminal(to) {
		w, options.Ignored = &whole, max(options.Ignored, undo.FoldIgnored)
	}
	left, err := record.Show(ctx, w, options)
	if options.Ignored == undo.FoldIgnored && left.Folded.Count > 0 {
		fmt.Fprintf(w, "%s (in full when piped)\n", left.Folded)
	}
	for _, line := range render.UserTheme().Diff(whole.String()) {
		fmt.Fprintln(out, line)
	}
	err = errors.Join(err, out.Flush())
	if err == nil && len(left.Omitted) > 0 {
		say("not in the patch, which cannot hold empty directories, some modes, git directories or secrets: " +
			truncate.List(left.Omitted))
	}
	return err
}
