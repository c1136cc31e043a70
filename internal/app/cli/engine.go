package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/orchestrator"
)

// repeatEngine goes back to the engine that one of the user's own runs has named, unless a flag names another. start
// may be nil.
func repeatEngine(c *cli.Context, start *journal.RunStart) (err error) {
	if start == nil || start.Engine == "" {
		return nil
	}
	if !c.IsSet("engine") {
		err = c.Set("engine", start.Engine)
	}
	now := container.EngineChoice{Address: c.String("engine")}
	if err == nil && now.IsCluster() && start.Workers > 0 && hasFlag(c, "workers") && !c.IsSet("workers") {
		err = c.Set("workers", strconv.Itoa(start.Workers))
	}
	return err
}

// checkEngine reports whether containers can be tried.
func (d *doctor) checkEngine(ctx context.Context, setup container.Options) bool {
	if !setup.Engine.IsCluster() {
		engine, err := backend.Describe(ctx, setup.Engine)
		if d.passes("engine", err) {
			d.print("ok", "engine", engine)
		}
		return err == nil
	}
	findings, manifest := backend.CheckCluster(ctx, setup)
	// It has no indent, so that it can be applied as it is.
	defer fmt.Print(tui.Safe(manifest))
	for _, found := range findings {
		if !d.passes(found.Check, found.Err) {
			return false
		}
		d.print("ok", found.Check, found.Text)
		if found.Warning != "" {
			d.print("warn", found.Check, found.Warning)
		}
	}
	return true
}

// cleanCluster removes the pods of dead runs.
func cleanCluster(c *cli.Context, engine container.EngineChoice) error {
	// Outside any workspace there is none to keep the kubeconfig's plugin from.
	root, _, _ := locate.Locate(c.String("C"))
	pods, err := backend.CleanCluster(c.Context, container.Options{Engine: engine, Project: root})
	if err == nil || pods > 0 {
		fmt.Printf("removed: pods %d\n", pods)
	}
	return err
}

// nameUnsweptClusters reaches none of them, since that may start a log-in.
func nameUnsweptClusters() {
	for _, address := range backend.UnsweptClusters() {
		say(fmt.Sprintf("a run may have left pods on a cluster; `nestbox clean --engine %s` removes them", address))
	}
}

// printManifest is `nestbox doctor --manifest`.
func printManifest(ctx context.Context, options orchestrator.Options) error {
	w, layout, _ := findWorkspace(options)
	setup := poolOptions(options.Sandbox, w, layout)
	if !setup.Engine.IsCluster() {
		return usageError(errors.New("--manifest is for a cluster; add --engine kubernetes"))
	}
	manifest, err := backend.ClusterManifest(ctx, setup)
	if err != nil {
		return usageError(err)
	}
	fmt.Print(tui.Safe(manifest))
	return nil
}
