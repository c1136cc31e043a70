package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

func runsCommand() *cli.Command {
	return &cli.Command{
		Name: "runs", Usage: "list this workspace's runs, newest first",
		Description: `Other commands, such as log, diff and undo, take an id from this list.

Examples:
  nestbox runs
  nestbox runs --all --json`,
		Flags: append(settingFlags(), boolFlag("json", "print one line of JSON for each run"),
			boolFlag("all", "list the runs of every workspace")),
		Action: runsAction,
	}
}

func runsAction(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(fmt.Errorf(
			"`nestbox runs` takes no arguments; `nestbox log %s` shows one run", c.Args().First()))
	}
	runs, err := summaries(c)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		for _, run := range runs {
			if err := jsonLines().Encode(run); err != nil {
				return err
			}
		}
		return nil
	}
	if len(runs) == 0 {
		say("there are no runs; --all lists those of every workspace")
		return nil
	}
	return tui.WriteRuns(os.Stdout, runs, c.Bool("all"))
}

func summaries(c *cli.Context) (runs []audit.Summary, err error) {
	state, err := appdir.State()
	var root string
	if err == nil && !c.Bool("all") {
		root, err = workspaceRoot(c)
	}
	if err != nil {
		return nil, usageError(err)
	}
	if root != "" {
		followMove(state, root)
	}
	ids, err := journal.IDs(state)
	for _, id := range slices.Backward(ids) {
		if root != "" {
			if start := journal.StartOf(state, id); start == nil {
				say(fmt.Sprintf("run %s has no readable start, so its workspace is unknown; --all lists it", id))
				continue
			} else if start.Workspace != root {
				continue
			}
		}
		run, _, err := audit.Read(journal.Path(state, id))
		if err != nil {
			say(err.Error())
		}
		run.Run = id
		if start := journal.StartOf(state, id); start != nil {
			run.Workspace = start.Workspace
		}
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b audit.Summary) int { return b.Time.Compare(a.Time) })
	return runs, err
}
