package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/report"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/dirs"
	"github.com/nestbox/nestbox/orchestrator"
)

// inDirs is the mapper of --dirs.
func inDirs(
	c *cli.Context, cfg *config.Config, options orchestrator.Options, fanout orchestrator.Fanout, results resultsOf,
) error {
	out := progress(c, cfg)
	s := newSession(c.Context, &options, out)
	defer s.display.Close()
	optionsOf := func(dir string) (orchestrator.Options, error) {
		own, err := cfg.In(dir)
		warn(cfg, own.Warnings...)
		if err != nil {
			return orchestrator.Options{}, err
		}
		o, err := runOptions(c, own)
		o.Model, o.Notes, o.Trace, o.Check = options.Model, options.Notes, options.Trace, options.Check
		o.Protected, o.AuditLog = options.Protected, out.auditLog
		o.Gateway = options.Gateway
		if !own.NoUserSkills {
			o.Skills = options.Skills
		}
		return o, err
	}
	return orchestrator.MapDirs(c.Context, options, fanout, optionsOf, results(s))
}

func spansDirs(state, id string) bool {
	start := journal.StartOf(state, id)
	return start != nil && start.Kind == journal.KindDirs
}

// wholeOf returns the id of a run, or that of the map which it is part of if the map was started in the same workspace.
// The part is the later run there, but the user has started the whole.
func wholeOf(state string, part *journal.RunStart) string {
	whole, _ := journal.Last(state, func(start *journal.RunStart) bool {
		return start.Workspace == part.Workspace && start.Time.Before(part.Time)
	})
	if whole == nil || whole.Kind != journal.KindDirs {
		return part.Run
	}
	all, _ := dirs.Load(journal.Path(state, whole.Run))
	if slices.ContainsFunc(all, func(d *dirs.Dir) bool { return d.Run == part.Run }) {
		return whole.Run
	}
	return part.Run
}

// inEachDir does for the runs of a map's directories what diff, undo or apply does for one run. With --agent it does
// that only where the agent worked. A directory that fails does not hold up the others.
func inEachDir(c *cli.Context, state, id string, do func(run string) error) error {
	all, err := dirs.Load(journal.Path(state, id))
	if err != nil {
		return usageError(err)
	}
	enter := func(d *dirs.Dir) error {
		// The directory may have moved with the map's workspace.
		followMove(state, d.Path)
		return c.Set("C", d.Path)
	}
	if c.IsSet("agent") {
		d, err := dirs.OfAgent(all, c.String("agent"))
		if err != nil {
			return usageError(err)
		}
		return errors.Join(enter(d), do(d.Run))
	}
	var problems []error
	for _, d := range all {
		if d.Run == "" || c.Err() != nil {
			continue
		}
		if c.Command.Name == "diff" {
			fmt.Print(tui.Safe(report.DirHeading(d.Path)))
		} else {
			say("in " + d.Path + ":")
		}
		if err := errors.Join(enter(d), do(d.Run)); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", d.Path, err))
		}
	}
	return errors.Join(append(problems, context.Cause(c.Context))...)
}

// patchOfDirs is patchForReport for a map over several directories.
func patchOfDirs(w io.Writer, page *report.Page, path string, patchOf func(run string) error) error {
	all, err := dirs.Load(path)
	for _, d := range all {
		if d.Run == "" {
			continue
		}
		if _, err := io.WriteString(w, report.DirHeading(d.Path)); err != nil {
			return err
		}
		if err := patchOf(d.Run); err != nil {
			page.Diff.Notes = append(page.Diff.Notes, fmt.Sprintf("The diff of %s is missing or cut: %v", d.Path, err))
		}
	}
	return err
}
