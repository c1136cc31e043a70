package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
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
		return state, id, nil
	}
	root, err := workspaceRoot(c)
	if err != nil {
		return "", "", usageError(err)
	}
	last, err := journal.Last(state, func(start *journal.RunStart) bool {
		return start.Workspace == root && fits(start)
	})
	if err != nil {
		return "", "", err
	} else if last == nil {
		return "", "", usageError(fmt.Errorf(
			"%s has no run to %s; give a run's id, or -C its workspace", root, c.Command.Name))
	}
	return state, last.Run, nil
}

func findJournal(c *cli.Context, ref string, fits func(*journal.RunStart) bool) (string, error) {
	state, id, err := findRun(c, ref, fits)
	return journal.Path(state, id), err
}

// runArgumentHelp explains RUN in the help of the commands that take one.
const runArgumentHelp = `RUN is an id from "nestbox runs", its beginning, or its last six characters.
The default is the last run in this workspace that the command can use.`

// namedJournal returns the journal that the argument names, as a file or as a run, or else the workspace's last.
func namedJournal(c *cli.Context) (string, error) {
	if c.NArg() > 1 {
		return "", usageError(fmt.Errorf("`nestbox %s` takes one run's id or one file. %s", c.Command.Name, orRunTask))
	}
	ref := c.Args().First()
	// The run comes first, so that a file which a command made cannot stand in for its journal.
	path, err := findJournal(c, ref, func(*journal.RunStart) bool { return true })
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
