package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Usage: "merge the changes of a --review run into the workspace", ArgsUsage: "[RUN]",
		Description: `A run with --review works on a copy, and this command merges that copy. If there
is a conflict, nestbox changes nothing and exits with 4.

` + runArgumentHelp + `

Examples:
  nestbox apply
  nestbox apply 5396eb --agent 2`,
		Flags: append(settingFlags(), agentIDFlag(), engineFlag(),
			boolFlag("aside", "write the files that a merge or --protect has set aside")),
		Action: withRecord(func(c *cli.Context, record *undo.Record) error {
			if c.Bool("aside") {
				return applyAside(c.Context, record, c.String("agent"))
			}
			return apply(c.Context, record, c.String("agent"))
		}),
	}
}

func keepsChanges(start *journal.RunStart) bool {
	state, _ := appdir.State()
	record, err := undo.Load(state, start.Run)
	return err == nil && record.Keeps()
}

func apply(ctx context.Context, record *undo.Record, agent string) error {
	err := record.Apply(ctx, agent, tui.NoticesAndChanges(os.Stderr))
	if errors.Is(err, undo.ErrNothing) {
		say(fmt.Sprintf("the workspace already has all changes of run %s", record.Start.Run))
		return nil
	}
	return err
}

func mayHaveAside(start *journal.RunStart) bool {
	state, _ := appdir.State()
	record, err := undo.Load(state, start.Run)
	return err == nil && record.MayHaveAside()
}

func applyAside(ctx context.Context, record *undo.Record, agent string) error {
	err := record.ApplyAside(ctx, agent, tui.NoticesAndChanges(os.Stderr))
	if errors.Is(err, undo.ErrNothing) {
		say(fmt.Sprintf("run %s has set nothing aside that the workspace lacks", record.Start.Run))
		return nil
	}
	return err
}

// offerReview shows a person the changes that a run has kept, and applies them if they say so.
func offerReview(ctx context.Context, id string) error {
	state, err := appdir.State()
	if err != nil || !tui.IsTerminal(os.Stderr) || !tui.CanAsk() {
		return err
	}
	record, err := undo.Load(state, id)
	if err != nil || !record.Start.Policy.Review || record.Count == 0 {
		return err
	}
	return useRecord(record, func() error {
		if err := showChanges(ctx, os.Stderr, record, undo.ShowOptions{}); err != nil {
			return err
		}
		yes, err := confirm(ctx, "Apply these changes?")
		if yes {
			return apply(ctx, record, "")
		}
		say("nothing was applied; `nestbox apply` does it later")
		return err
	})
}
