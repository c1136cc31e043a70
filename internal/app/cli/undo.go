package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/environment"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func undoCommand() *cli.Command {
	return &cli.Command{
		Name: "undo", Usage: "revert a run's changes to the workspace", ArgsUsage: "[RUN]",
		Description: `If reverting could overwrite other work, nestbox changes nothing, lists the
files and exits with 4. An undo is a run too, so a second undo reverts the first.

` + runArgumentHelp + `

Examples:
  nestbox undo
  nestbox undo --to 3
  nestbox undo 5396eb --force`,
		Flags: append(settingFlags(),
			&cli.UintFlag{
				Name: "to", Usage: "keep the changes up to and including the root agent's `STEP`",
				DefaultText: "revert all",
			},
			boolFlag("force", "also revert files that something other than the run may have changed")),
		Action: withRecord(undoAction),
	}
}

func undoAction(c *cli.Context, record *undo.Record) error {
	err := record.Undo(c.Context, undo.Options{
		To: int(c.Uint("to")), Force: c.Bool("force"), Show: tui.NoticesAndChanges(os.Stderr),
	})
	switch {
	case errors.Is(err, undo.ErrNothing):
		say(fmt.Sprintf("run %s has no changes in the workspace to undo%s", record.Start.Run, lastWithChanges(record)))
		return nil
	case err == nil:
		say("undid run " + record.Start.Run)
		state, _ := appdir.State()
		if c.Uint("to") == 0 {
			return environment.Undone(state, record.Start.Workspace, record.Start.Run)
		}
	}
	return err
}

// lastWithChanges returns a clause that names an earlier run which the user may have meant, or "".
func lastWithChanges(than *undo.Record) string {
	state, _ := appdir.State()
	last, _ := journal.Last(state, func(start *journal.RunStart) bool {
		if start.Workspace != than.Start.Workspace || !start.Time.Before(than.Start.Time) {
			return false
		}
		record, err := undo.Load(state, start.Run)
		return err == nil && record.HasEffects()
	})
	if last == nil {
		return ""
	}
	return "; the last one that has is " + last.Run
}
