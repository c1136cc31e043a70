package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/relocate"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func workspaceRoot(c *cli.Context) (string, error) {
	root, _, err := locate.Locate(c.String("C"))
	return root, err
}

// findRun returns the run that ref names or, if ref is "", the last run in this workspace for which fits is true.
func findRun(c *cli.Context, ref string, fits func(*journal.RunStart) bool) (state, id string, err error) {
	if state, err = appdir.State(); err != nil {
		return "", "", usageError(err)
	}
	if ref != "" {
		if id, err = journal.Find(state, ref); err != nil {
			return "", "", usageError(err)
		}
		return state, id, settleNamedRun(c, state, id)
	}
	root, err := workspaceRoot(c)
	if err != nil {
		return "", "", usageError(err)
	}
	followMove(state, root)
	last, err := journal.Last(state, func(start *journal.RunStart) bool {
		return start.Workspace == root && fits(start)
	})
	if err != nil {
		return "", "", err
	} else if last == nil {
		return "", "", usageError(fmt.Errorf(
			"%s has no run to %s; give a run's id, or -C its workspace. If the workspace was moved here, "+
				"give both: `nestbox runs --all` lists the ids", root, c.Command.Name))
	}
	warnIfReplaced(c, last)
	return state, wholeOf(state, last), nil
}

// followMove gives a renamed workspace its runs. If that fails, the runs that it had under this path are still usable.
func followMove(state, root string) {
	if err := relocate.Follow(state, root, say); err != nil {
		say(err.Error())
	}
}

// writesWorkspace reports whether the command works in the directory of the run that it is given.
func writesWorkspace(c *cli.Context) bool {
	return slices.Contains([]string{"undo", "apply", "resume"}, c.Command.Name)
}

// settleNamedRun deals with a workspace that may not be where the run knew it. -C says where it is, but only to a
// command that needs the directory: a replay may run anywhere. Undo and apply pass over -C while the run's own
// directory is there.
func settleNamedRun(c *cli.Context, state, id string) error {
	needsDirectory := writesWorkspace(c) || c.Command.Name == "diff" || c.Command.Name == "report"
	if !needsDirectory {
		return nil
	}
	root, err := workspaceRoot(c)
	if err == nil {
		err = relocate.Settle(state, id, root, c.IsSet("C"), say)
	}
	start := journal.StartOf(state, id)
	warnIfReplaced(c, start)
	switch {
	case err == nil || !c.IsSet("C") || !writesWorkspace(c):
		return nil
	case c.Command.Name == "resume" || start == nil || relocate.Gone(start):
		return usageError(err)
	}
	say(fmt.Sprintf("run %s worked in %s, so -C is ignored", id, start.Workspace))
	return c.Set("C", start.Workspace)
}

func warnIfReplaced(c *cli.Context, start *journal.RunStart) {
	if start != nil && writesWorkspace(c) && relocate.Replaced(start) {
		say(fmt.Sprintf("%s is not the directory that run %s worked in, but one that has taken its place",
			start.Workspace, start.Run))
	}
}

// isRealRun is false for an undo and an apply, which run no command.
func isRealRun(start *journal.RunStart) bool {
	return start.Kind != journal.KindUndo && start.Kind != journal.KindApply
}

func findJournal(c *cli.Context, ref string, fits func(*journal.RunStart) bool) (string, error) {
	state, id, err := findRun(c, ref, fits)
	return journal.Path(state, id), err
}

// runArgumentHelp explains RUN in the help of the commands that take one.
const runArgumentHelp = `RUN is an id from "nestbox runs", its beginning, or its last six characters.
The default is the last run in this workspace that the command can use.`

// namedJournal returns the journal that the argument names, as a file or as a run, or else the workspace's last that
// fits.
func namedJournal(c *cli.Context, fits func(*journal.RunStart) bool) (string, error) {
	if c.NArg() > 1 {
		return "", usageError(fmt.Errorf("`nestbox %s` takes one run's id or one file. %s", c.Command.Name, orRunTask))
	}
	ref := c.Args().First()
	// The run comes first, so that a file which a command made cannot stand in for its journal.
	path, err := findJournal(c, ref, fits)
	if err == nil {
		return path, nil
	}
	if info, statErr := os.Stat(ref); statErr == nil && !info.IsDir() {
		return ref, nil
	} else if strings.ContainsAny(ref, "/.") {
		return "", usageError(fmt.Errorf("there is no file %q; give a run's id or its events.jsonl", ref))
	}
	return "", err
}
