package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// gitDir is the git directory that one workspace's commands may write.
type gitDir struct {
	repo *repository
	dir  *gitsync.Dir
	// onEngine is the copy that containers get where the engine cannot mount dir. It has the name on the site.
	onEngine *volume.SyncedDir
	name     string
	site     *Site
	writes   writes
	// keepOnly is set where the workspace's changes do not reach the user's files, so that commits move no ref either.
	keepOnly bool
	// fetched is set if an earlier run has left the directory, as it had fetched it from a worker.
	fetched bool
}

// refresh takes over what the user has done in git since the last turn.
func (g *gitDir) refresh() error {
	g.repo.refreshes.Add(1)
	_, err := g.dir.Refresh()
	return errors.Join(err, g.dir.Exclude(g.repo.ignored()))
}

func (g *gitDir) fork(ctx context.Context, site *Site, name string, resetSettings bool) (*gitDir, error) {
	dir, err := g.dir.Fork(filepath.Join(g.repo.dirs, name))
	if err == nil && resetSettings {
		err = dir.ResetSettings()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a private git directory: %w", err)
	}
	fork := &gitDir{repo: g.repo, dir: dir, keepOnly: true}
	if !g.repo.remote {
		return fork, nil
	}
	if fork, err = fork.sendTo(ctx, site, name); err != nil {
		g.remove(name)
	}
	return fork, err
}

// remove gives back the host's disk space of a fork that holds no work. g may be nil.
func (g *gitDir) remove(name string) {
	if g != nil {
		// The end of the run removes what is left.
		_ = gitsync.Remove(filepath.Join(g.repo.dirs, name))
	}
}

// sendTo returns the same git directory with a copy on a remote engine.
func (g *gitDir) sendTo(ctx context.Context, site *Site, name string) (*gitDir, error) {
	sent := &gitDir{repo: g.repo, dir: g.dir, keepOnly: g.keepOnly, name: name, site: site}
	sent.onEngine = site.volumes.SyncedDir(name+"-git", g.dir.Remote().Dir.Source)
	err := g.repo.sendObjects(ctx, site, g.dir, false)
	if err == nil && site.OnWorker() {
		err = site.retry(func() error { return sent.onEngine.Share(ctx) })
	}
	if err == nil {
		err = site.retry(func() error { return sent.onEngine.Push(ctx) })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot copy the git directory to the engine: %w", err)
	}
	return sent, nil
}

// mountIn returns the layout with this git directory in place of the real one.
func (g *gitDir) mountIn(layout *mounts.Layout) *mounts.Layout {
	if g.onEngine != nil {
		places, dir, objects := g.dir.Remote(), g.onEngine.Mount, g.site.objects.Mount
		dir.Target, objects.Target, objects.ReadOnly = places.Dir.Target, places.Objects.Target, true
		return layout.WithGit(nil, append([]container.Mount{dir, objects}, g.repo.remoteLFSMounts(g.site)...))
	}
	var binds []container.Mount
	for _, m := range g.dir.Mounts() {
		binds = append(binds, container.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return layout.WithGit(g.repo.real.Replaces(), binds)
}

// remoteMountPoints returns where a fork on a remote engine will mount its git directory. g may be nil.
func (g *gitDir) remoteMountPoints() []container.Mount {
	if g == nil || !g.repo.remote {
		return nil
	}
	return []container.Mount{{Kind: container.Scratch, Target: g.dir.Remote().Dir.Target}}
}

// push brings the engine's copy up to date, if there is one. g may be nil.
func (g *gitDir) push(ctx context.Context) error {
	if g == nil || g.onEngine == nil {
		return nil
	}
	push := func() error { return g.onEngine.Push(context.WithoutCancel(ctx)) }
	return errors.Join(g.repo.sendObjects(ctx, g.site, g.dir, true), g.site.retry(push))
}

// pull fetches what commands have done in the engine's copy, if there is one. g may be nil.
func (g *gitDir) pull(ctx context.Context) error {
	if g == nil || g.onEngine == nil {
		return nil
	}
	_, err := g.writes.fetch(g.site, func() error { return g.onEngine.Pull(ctx) })
	if g.site.OnWorker() && volume.IsTooLarge(err) {
		// It is stored twice: as a snapshot, and in the directory.
		err = g.repo.host.salvage(ctx, func(ctx context.Context, room int64) error {
			_, err := g.writes.fetch(g.site, func() error { return g.onEngine.Salvage(ctx, room/2) })
			return err
		})
	}
	if err != nil {
		return gitLost(err)
	}
	return nil
}

func gitLost(err error) error {
	return fmt.Errorf("cannot bring over what git did in the sandbox: %w", err)
}
