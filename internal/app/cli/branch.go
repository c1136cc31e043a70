package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/orchestrator"
)

func branchFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "branch", Usage: "start from HEAD, and commit the result to a new branch `NAME`, not to your files",
	}
}

func readBranch(c *cli.Context) (string, error) {
	switch name := c.String("branch"); {
	case !c.IsSet("branch"):
		return "", nil
	case name == "":
		// An unset variable in a script must not turn the run on the user's own files.
		return "", usageError(errors.New("--branch is empty; give it the name of a new branch"))
	case c.Bool("review"):
		return "", usageError(errors.New("--branch already leaves your files as they are; leave out --review"))
	default:
		return name, nil
	}
}

// checkBranches refuses a map's branches before there is a run, which `nestbox undo` would then take for the last.
func checkBranches(ctx context.Context, dir string, rows []orchestrator.Row) error {
	var branches []gitsync.Branch
	for _, row := range rows {
		if row.Branch != "" {
			branches = append(branches, gitsync.Branch{Name: row.Branch})
		}
	}
	if len(branches) == 0 {
		return nil
	}
	location, err := locate.Find(dir)
	if err == nil {
		_, err = workspace.CheckBranches(ctx, location, "", branches)
	}
	return asUsageError(err)
}
