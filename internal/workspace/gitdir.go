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
	// onEngine is the copy that containers get where the engine cannot mount dir.
	onEngine *volume.SyncedDir
	// keepOnly is set where the workspace's changes do not reach the user's files, so that commits move no ref either.
	keepOnly bool
}

// refresh takes over what the user has done in git since the last turn.
func (g *gitDir) refresh() error {
	_, err := g.dir.Refresh()
	return errors.Join(err, g.dir.Exclude(g.repo.ignored()))
}

func (g *gitDir) fork(ctx context.Context, name string, resetSettings bool) (*gitDir, error) {
	dir, err := g.dir.Fork(filepath.Join(g.repo.dirs, name))
	if err == nil && resetSettings {
		err = dir.ResetSettings()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a private git directory: %w", err)
	}
	fork := &gitDir{repo: g.repo, dir: dir, keepOnly: true}
	if g.repo.remote {
		return fork.sendToEngine(ctx, name)
	}
	return fork, nil
}

// remove gives back the host's disk space of a fork that holds no work. g may be nil.
func (g *gitDir) remove(name string) {
	if g != nil {
		// The end of the run removes what is left.
		_ = gitsync.Remove(filepath.Join(g.repo.dirs, name))
	}
}

// sendToEngine returns the same git directory with a copy on a remote engine.
func (g *gitDir) sendToEngine(ctx context.Context, name string) (*gitDir, error) {
	sent := *g
	sent.onEngine = g.repo.volumes.SyncedDir(name+"-git", g.dir.Remote().Dir.Source)
	if err := sent.onEngine.Push(ctx); err != nil {
		return nil, fmt.Errorf("cannot copy the git directory to the engine: %w", err)
	}
	return &sent, nil
}

// mountIn returns the layout with this git directory in place of the real one.
func (g *gitDir) mountIn(layout *mounts.Layout) *mounts.Layout {
	if g.onEngine != nil {
		places, dir, objects := g.dir.Remote(), g.onEngine.Mount, g.repo.objects.Mount
		dir.Target, objects.Target, objects.ReadOnly = places.Dir.Target, places.Objects.Target, true
		return layout.WithGit(nil, append([]container.Mount{dir, objects}, g.repo.remoteLFSMounts()...))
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
	return errors.Join(g.repo.sendObjects(ctx, g.dir), g.onEngine.Push(context.WithoutCancel(ctx)))
}

// pull fetches what commands have done in the engine's copy, if there is one. g may be nil.
func (g *gitDir) pull(ctx context.Context) error {
	if g == nil || g.onEngine == nil {
		return nil
	}
	if err := g.onEngine.Pull(ctx); err != nil {
		return gitLost(err)
	}
	return nil
}

func gitLost(err error) error {
	return fmt.Errorf("cannot bring over what git did in the sandbox: %w", err)
}
