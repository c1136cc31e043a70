package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/go-units"
	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/image/archive"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
)

func cleanCommand() *cli.Command {
	return &cli.Command{
		Name: "clean", Usage: "remove old snapshots and the leftovers of killed runs",
		Description: `Removes the containers and volumes of runs that are no longer running, the
caches of workspaces that no longer exist, the images of --setup, nestbox's
other images that are over a week old, and the images and caches that this
machine keeps for remote engines. It also removes old snapshots, after which
those runs cannot be undone, and those runs' refs below refs/nestbox/.
Changes that were never applied stay until you give --discard, and commits that
no branch has are saved to a bundle. Work that a killed run left in its sandbox
is named, and stays until --discard. A run in progress is never touched.
On Kubernetes it removes the pods of runs that are over.

Examples:
  nestbox clean
  nestbox clean --cache
  nestbox clean --max-age 7d --max-size 1g
  nestbox clean --discard 5396eb
  nestbox clean --engine kubernetes`,
		Flags: append(settingFlags(), engineFlag(), configFlag(),
			boolFlag("cache", "also remove the ~/.cache that this workspace's commands share"),
			&cli.StringFlag{
				Name: "max-age", Value: "30d", Usage: "remove the snapshots and pictures of runs older than `TIME`",
			},
			&cli.StringFlag{
				Name: "max-size", Value: "5g",
				Usage: "then remove each workspace's oldest snapshots until the rest fit in `SIZE`",
			},
			&cli.StringSliceFlag{
				Name: "discard", Usage: "remove what is kept of `RUN`, also work that exists nowhere else",
			}),
		Before: noArguments, Action: cleanAction,
	}
}

func cleanAction(c *cli.Context) (err error) {
	cacheOf := ""
	if c.Bool("cache") {
		if cacheOf, err = workspaceRoot(c); err != nil {
			return usageError(err)
		}
	}
	in := configInput(c)
	in.NoWorkspace = true
	cfg, err := loadConfigFrom(c, in)
	if err != nil {
		return err
	}
	if err := prune(c); err != nil {
		return err
	}
	defer nameUnsweptClusters()
	if cfg.Engine.IsCluster() {
		err = cleanCluster(c, cfg.Engine)
	} else {
		err = cleanEngine(c.Context, cfg.Engine, cacheOf)
	}
	switch {
	case err == nil:
		return nil
	case c.Err() != nil:
		return context.Cause(c.Context)
	}
	return exitError{err, exitSandbox}
}

func cleanEngine(ctx context.Context, engine container.EngineChoice, cacheOf string) error {
	removed, err := backend.Clean(ctx, engine, cacheOf, say)
	if err == nil || removed != (backend.Removed{}) {
		fmt.Printf("removed: containers %d, volumes %d, caches %d, images %d\n",
			removed.Containers, removed.Volumes, removed.Caches, removed.Images)
	}
	return err
}

// prune removes what is on this machine's disk, which needs no engine.
func prune(c *cli.Context) error {
	age, size, err := config.ParseRetention(c.String("max-age"), c.String("max-size"))
	if err != nil {
		return usageError(err)
	}
	state, err := appdir.State()
	if err != nil {
		return usageError(err)
	}
	discard, err := discardedRuns(c, state)
	if err != nil {
		return err
	}
	pendingErr := cleanPending(state, discard)
	freed, err := undo.Prune(c.Context, state, undo.PruneOptions{
		MaxAge: age, MaxBytes: size, Discard: discard, Warn: say,
		Removed: func(what string) { fmt.Println("pruned: " + tui.SafeField(what)) },
	})
	if freed > 0 {
		fmt.Printf("pruned: %s of snapshots\n", units.BytesSize(float64(freed)))
	}
	pictures, picturesErr := journal.PruneImages(state, age, discard)
	if pictures > 0 {
		fmt.Println("pruned: " + format.Plural(pictures, "picture"))
	}
	images, imagesErr := archive.Clean()
	caches, cachesErr := workspace.RemoveKeptCaches(0)
	if freed := images + caches; freed > 0 {
		fmt.Printf("pruned: %s that was kept for remote engines\n", units.BytesSize(float64(freed)))
	}
	return errors.Join(pendingErr, err, picturesErr, imagesErr, cachesErr, appdir.SweepRunDirs(age, gitsync.Remove))
}

// discardedRuns returns the ids of the runs that --discard names.
func discardedRuns(c *cli.Context, state string) ([]string, error) {
	var ids []string
	for _, ref := range c.StringSlice("discard") {
		if !journal.LooksLikeID(ref) {
			return nil, usageError(fmt.Errorf("--discard %q is not a run's id; `nestbox runs --all` lists them", ref))
		}
		id, err := journal.Find(state, ref)
		if err != nil {
			return nil, usageError(err)
		}
		if journal.Live(journal.Path(state, id)) {
			return nil, usageError(fmt.Errorf("run %s is still going; wait for it, or stop it", id))
		}
		ids = append(ids, id)
	}
	return ids, nil
}
