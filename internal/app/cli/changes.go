package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func agentFlag() cli.Flag {
	return &cli.StringFlag{Name: "agent", Usage: "use the changes of the private subagent or map task with this `ID`"}
}

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show a run's changes as a patch", ArgsUsage: "[RUN]",
		Description: runArgumentHelp + `

Examples:
  nestbox diff
  nestbox diff --stat 5396eb
  nestbox diff --agent 3 | git apply --reject`,
		Flags: append(settingFlags(), agentFlag(), &cli.BoolFlag{Name: "stat", Usage: "list the changed files instead of the patch", DisableDefaultText: true}),
		Action: withRecord(func(c *cli.Context, record *undo.Record) error {
			return showChanges(c.Context, os.Stdout, record, c.String("agent"), c.Bool("stat"))
		}),
	}
}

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
			&cli.UintFlag{Name: "to", Usage: "keep the changes up to and including the root agent's `STEP`", DefaultText: "revert all"},
			&cli.BoolFlag{Name: "force", Usage: "also revert files that something other than the run may have changed", DisableDefaultText: true}),
		Action: withRecord(func(c *cli.Context, record *undo.Record) error {
			err := record.Undo(c.Context, undo.Options{To: int(c.Uint("to")), Force: c.Bool("force"), Show: tui.NoticesAndChanges(os.Stderr)})
			if errors.Is(err, undo.ErrNothing) {
				say(fmt.Sprintf("run %s has no changes in the workspace to undo%s", record.Start.Run, lastWithChanges(record)))
				return nil
			} else if err == nil {
				say("undid run " + record.Start.Run)
			}
			return err
		}),
	}
}

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Usage: "merge the changes of a --review run into the workspace", ArgsUsage: "[RUN]",
		Description: `A run with --review works on a copy, and this command merges that copy. If there
is a conflict, nestbox changes nothing and exits with 4.

` + runArgumentHelp + `

Examples:
  nestbox apply
  nestbox apply 5396eb --agent 2`,
		Flags:  append(settingFlags(), agentFlag()),
		Action: withRecord(func(c *cli.Context, record *undo.Record) error { return apply(c.Context, record, c.String("agent")) }),
	}
}

// withRecord finds the run that a command is about.
func withRecord(action func(*cli.Context, *undo.Record) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() > 1 {
			return usageError(fmt.Errorf("`nestbox %s` takes one run's id. For a task, write `nestbox run TASK`", c.Command.Name))
		}
		state, id, err := findRun(c, c.Args().First(), func(start *journal.RunStart) bool {
			switch {
			case c.IsSet("agent"):
				return start.Kind != journal.KindUndo && start.Kind != journal.KindApply
			case c.Command.Name == "apply":
				return start.Policy.Review || keepsChanges(start)
			}
			return !start.Policy.ReadOnly
		})
		if err != nil {
			return err
		}
		record, err := undo.Load(state, id)
		// To run a killed undo again is to finish it.
		if err == nil && c.Command.Name == "undo" && !c.Args().Present() && record.Start.Kind == journal.KindUndo && !record.Ended {
			record, err = undo.Load(state, record.Start.From)
		}
		if err != nil {
			return err
		}
		return useRecord(record, func() error { return action(c, record) })
	}
}

func keepsChanges(start *journal.RunStart) bool {
	state, _ := appdir.State()
	record, err := undo.Load(state, start.Run)
	return err == nil && record.Keeps()
}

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

// lastWithChanges names an earlier run that the user may have meant.
func lastWithChanges(than *undo.Record) string {
	state, _ := appdir.State()
	last, _ := journal.Last(state, func(start *journal.RunStart) bool {
		if start.Workspace != than.Start.Workspace || start.Policy.Review || !start.Time.Before(than.Start.Time) {
			return false
		}
		record, err := undo.Load(state, start.Run)
		return err == nil && (record.Count > 0 || record.CutOff())
	})
	if last == nil {
		return ""
	}
	return "; the last one that has is " + last.Run
}

func showChanges(ctx context.Context, to *os.File, record *undo.Record, agent string, stat bool) error {
	out := bufio.NewWriter(to)
	var w io.Writer = out
	var whole bytes.Buffer
	if tui.IsTerminal(to) {
		w = &whole
	}
	omitted, err := record.Show(ctx, w, agent, stat)
	_, _ = out.WriteString(tui.Safe(whole.String()))
	if err = errors.Join(err, out.Flush()); err == nil && len(omitted) > 0 {
		say("not in the patch, which cannot hold empty directories, some modes, git directories or secrets: " + undo.List(omitted))
	}
	return err
}

func apply(ctx context.Context, record *undo.Record, agent string) error {
	err := record.Apply(ctx, agent, tui.NoticesAndChanges(os.Stderr))
	if errors.Is(err, undo.ErrNothing) {
		say(fmt.Sprintf("the workspace already has all changes of run %s", record.Start.Run))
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
		if err := showChanges(ctx, os.Stderr, record, "", false); err != nil {
			return err
		}
		answer, err := tui.Ask(ctx, "Apply these changes? [y/N]")
		if slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
			return apply(ctx, record, "")
		}
		say("nothing was applied; `nestbox apply` does it later")
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}
