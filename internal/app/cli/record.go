package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func agentIDFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "agent", Usage: "use the changes of the private subagent or map task with this `ID`",
	}
}

// withRecord returns an action that finds the run which diff, undo or apply is about, and opens its record.
func withRecord(action func(*cli.Context, *undo.Record) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() > 1 {
			return usageError(fmt.Errorf("`nestbox %s` takes one run's id. %s", c.Command.Name, orRunTask))
		}
		state, id, err := findRun(c, c.Args().First(), func(start *journal.RunStart) bool {
			switch {
			case c.IsSet("agent"):
				return isRealRun(start)
			case c.Bool("aside"):
				return mayHaveAside(start)
			case c.Command.Name == "apply":
				return start.Policy.Review || keepsChanges(start) || copyIsWaiting(start.Run, "")
			}
			return !start.Policy.ReadOnly
		})
		if err != nil {
			return err
		}
		if spansDirs(state, id) {
			return inEachDir(c, state, id, func(run string) error { return actOn(c, state, run, action) })
		}
		return actOn(c, state, id, action)
	}
}

func actOn(c *cli.Context, state, id string, action func(*cli.Context, *undo.Record) error) error {
	if err := recoverCopy(c, state, id); err != nil {
		return err
	}
	record, err := undo.Load(state, id)
	// If the last run is an undo that did not finish, a bare `nestbox undo` finishes it instead of reverting it.
	// With --force it also takes back what the last undo had to leave.
	bareUndo := c.Command.Name == "undo" && !c.Args().Present()
	if err == nil && bareUndo && (record.UnfinishedUndo() || c.Bool("force") && record.PartialUndo()) {
		record, err = goOnWith(c, state, record.Start)
	}
	if err != nil {
		return err
	}
	if !record.Keeps() && applyRecovers(c, state, id) {
		return recoverRest(c, state, id)
	}
	if err := useRecord(record, func() error { return action(c, record) }); err != nil {
		return err
	}
	return recoverRest(c, state, id)
}

// goOnWith returns the record of the run that an earlier undo was about, and makes that undo's --to the default.
func goOnWith(c *cli.Context, state string, earlier *journal.RunStart) (*undo.Record, error) {
	if !c.IsSet("to") {
		if err := c.Set("to", strconv.Itoa(earlier.To)); err != nil {
			return nil, err
		}
	}
	return undo.Load(state, earlier.From)
}

// useRecord keeps the record open while use runs, and gives the error of use its exit code.
func useRecord(record *undo.Record, use func() error) error {
	if err := record.Open(); err != nil {
		return err
	}
	defer record.Close()
	err := use()
	if _, wrong := errors.AsType[undo.UsageError](err); wrong {
		return usageError(err)
	} else if _, conflict := errors.AsType[undo.ConflictError](err); conflict {
		return exitError{err, exitConflict}
	}
	return err
}
