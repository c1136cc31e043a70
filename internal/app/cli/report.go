package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/report"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "write a run as one HTML page", ArgsUsage: "[RUN|JOURNAL]",
		Description: `The page shows a timeline of the agents, each command with its risk tier and
output, network decisions, the diff and the cost. It is one self-contained file
without scripts. JOURNAL is a run's events.jsonl.

` + runArgumentHelp + `
That is never an undo or an apply.

Examples:
  nestbox report -o run.html
  nestbox report 5396eb -o - | gzip > run.html.gz
  nestbox report events.jsonl -o run.html`,
		Flags: append(settingFlags(), &cli.StringFlag{
			Name: "output", Aliases: []string{"o"},
			Usage: "write the page to `FILE`, or to stdout if FILE is - (required)",
		}),
		Action: reportAction,
	}
}

func reportAction(c *cli.Context) error {
	target := c.String("output")
	if target == "" {
		return usageError(errors.New("say where the page goes: -o FILE, or -o - for stdout"))
	}
	path, err := namedJournal(c, isRealRun)
	if err != nil {
		return err
	}
	if report.SameFile(path, target) {
		return usageError(fmt.Errorf("-o %s is the journal itself; give another file", target))
	}
	write := func(page *bytes.Buffer) error {
		_, err := page.WriteTo(os.Stdout)
		return err
	}
	if target != "-" {
		file, err := report.OpenOutput(target)
		if err != nil {
			return usageError(fmt.Errorf("-o: %w", err))
		}
		defer file.Close()
		write = file.Replace
	}
	var page bytes.Buffer
	if err := untilInterrupted(c, "", func() error { return renderReport(c.Context, &page, path) }); err != nil {
		return err
	}
	return write(&page)
}

func renderReport(ctx context.Context, w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	page, err := report.Read(file, info.Mode().IsRegular() && journal.Live(path))
	if err != nil {
		return usageError(fmt.Errorf(
			"cannot read %s as a journal: %w; give a run's id or its events.jsonl", path, err))
	}
	page.AddPictures(journal.ImagesOf(path))
	err = page.AddDiff(func(w io.Writer) error { return patchForReport(ctx, w, page, path) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		say("the page has no diff: " + err.Error())
	}
	return page.Write(w)
}

// patchForReport writes what `nestbox diff` would, and notes on the page what that leaves out.
func patchForReport(ctx context.Context, w io.Writer, page *report.Page, path string) error {
	state, err := appdir.State()
	if err != nil {
		return err
	}
	if !journal.LooksLikeID(page.Run) || !report.SameFile(path, journal.Path(state, page.Run)) {
		return errors.New("a journal outside the state directory comes without its snapshots")
	}
	patchOf := func(run string) error { return patchOfRun(ctx, w, page, state, run) }
	if spansDirs(state, page.Run) {
		return patchOfDirs(w, page, path, patchOf)
	}
	return patchOf(page.Run)
}

func patchOfRun(ctx context.Context, w io.Writer, page *report.Page, state, run string) error {
	record, err := undo.Load(state, run)
	if err != nil {
		return err
	}
	return useRecord(record, func() error {
		left, err := record.Show(ctx, w, undo.ShowOptions{})
		note := func(text string) { page.Diff.Notes = append(page.Diff.Notes, text) }
		if branch := record.Branch(); branch != "" {
			note("These changes are on branch " + branch + ".")
		} else if record.Start.Policy.Review {
			note("The run kept its changes for review. `nestbox apply` puts them in the workspace.")
		} else if record.CutOff() {
			note("The run has no snapshot of its end, " +
				"so this compares with the workspace as it was when the page was written.")
		}
		if len(left.Omitted) > 0 {
			note("Left out, as secrets, empty directories, git directories or unusual modes: " +
				truncate.List(left.Omitted))
		}
		return err
	})
}
