package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/go-units"
	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func cleanCommand() *cli.Command {
	return &cli.Command{
		Name: "clean", Usage: "remove what dead runs have left, and old snapshots",
		Description: `Also removes the caches of workspaces that are gone, and nestbox's images that are over a week old.
A live run is never touched.

Examples:
  nestbox clean
  nestbox clean --cache
  nestbox clean --max-age 7d --max-size 1g`,
		Flags: append(settingFlags(),
			&cli.BoolFlag{Name: "cache", Usage: "also remove this workspace's $HOME/.cache", DisableDefaultText: true},
			&cli.StringFlag{Name: "max-age", Value: "30d", Usage: "remove the snapshots of runs older than `TIME`"},
			&cli.StringFlag{Name: "max-size", Value: "5g", Usage: "then remove each workspace's oldest snapshots, down to `SIZE`"}),
		Before: noArguments,
		Action: func(c *cli.Context) error {
			root := ""
			if c.Bool("cache") {
				var err error
				if root, _, err = locate.Locate(c.String("C")); err != nil {
					return usageError(err)
				}
			}
			if err := prune(c); err != nil {
				return err
			}
			removed, err := backend.Clean(c.Context, root)
			if err == nil || removed != (backend.Removed{}) {
				fmt.Printf("removed: containers %d, volumes %d, caches %d, images %d\n",
					removed.Containers, removed.Volumes, removed.Caches, removed.Images)
			}
			if err != nil && c.Err() != nil {
				return context.Cause(c.Context)
			} else if err != nil {
				return exitError{err, exitSandbox}
			}
			return nil
		},
	}
}

// prune needs no engine.
func prune(c *cli.Context) error {
	age, size, err := config.ParseRetention(c.String("max-age"), c.String("max-size"))
	if err != nil {
		return usageError(err)
	}
	state, err := appdir.State()
	if err != nil {
		return usageError(err)
	}
	freed, err := undo.Prune(state, age, size)
	if freed > 0 {
		fmt.Printf("pruned: %s of snapshots\n", units.BytesSize(float64(freed)))
	}
	return errors.Join(err, appdir.SweepRunFolders(gitsync.Remove))
}
