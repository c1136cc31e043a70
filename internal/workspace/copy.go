package workspace

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mtime"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// Copy is a Workspace in a volume. Its changes reach the user's directory only when they are collected and merged.
type Copy struct {
	*Workspace
	volume *trackedVolume
	base   snapshot.Hash
}

// Base returns the tree that the copy's changes are counted from.
func (c *Copy) Base() snapshot.Hash { return c.base }

// PrewarmCollect starts the container that Collect needs. Call cancel before Collect.
func (c *Copy) PrewarmCollect() (cancel func()) { return c.volume.PrewarmRead() }

// Heavy reports whether the last Collect had much to read, as each later one will.
func (c *Copy) Heavy() bool { return c.volume.Heavy() }

// Collect returns the tree that the copy holds, without what can never be merged. It warns if that leaves out anything
// of the agent's making.
func (c *Copy) Collect(ctx context.Context, warn func(string)) (snapshot.Hash, error) {
	tree, err := c.volume.Read(ctx)
	if err != nil {
		return tree, err
	}
	leftOut := c.volume.LeftOut()
	if len(leftOut) > 0 {
		warn("the copy's changes are over --snapshot-size, so those to these build outputs are left out: " +
			truncate.List(leftOut))
	}
	changes, err := c.mergeable(tree, leftOut, warn)
	if err != nil {
		return tree, err
	}
	return c.withChanges(changes)
}

// mergeable returns the changes from the base to a tree that was read without some paths.
func (c *Copy) mergeable(tree snapshot.Hash, leftOut []string, warn func(string)) ([]snapshot.Change, error) {
	changes, err := c.Host.Store.Diff(c.base, tree)
	if err != nil {
		return nil, err
	}
	// The engine makes mount points at these paths, and a package manager may have filled one anew.
	unmergeable := append(c.Host.unmergeable(), leftOut...)
	changes = slices.DeleteFunc(changes, func(change snapshot.Change) bool {
		return slices.ContainsFunc(unmergeable, func(path string) bool {
			return change.Path == path || strings.HasPrefix(change.Path, path+"/")
		})
	})
	changes, inGit := splitRefused(changes, nil)
	if len(inGit) > 0 {
		warn("a git directory that was made in a copy of the workspace is left out of its changes: " + inGit[0].Path)
	}
	return changes, nil
}

// withChanges returns the base with some of the changes that were last read, and records its modification times.
func (c *Copy) withChanges(changes []snapshot.Change) (snapshot.Hash, error) {
	tree, err := c.Host.Store.Edit(c.base, changes)
	// Other copies may yet be made of the base, and must not see what this one has touched.
	if err == nil && tree != c.base {
		c.Host.Store.SetTimes(tree, c.volume.Times())
	}
	return tree, err
}

// Discard gives back the copy's disk space, once its changes are safe elsewhere.
func (c *Copy) Discard() { c.volume.Discard() }

// DiscardGit is Discard for the copy's git directory, where that is a volume.
func (c *Copy) DiscardGit() {
	if c.git != nil && c.git.onEngine != nil {
		c.git.onEngine.Discard()
		c.git.remove(c.git.name)
	}
}

// volumeFiles are the Files of a Copy.
type volumeFiles struct{ volume *trackedVolume }

func (v volumeFiles) Read(ctx context.Context) (snapshot.Hash, error) {
	return v.volume.Read(ctx)
}

func (v volumeFiles) Merge(ctx context.Context, m *Merge) error {
	ours, err := v.Read(ctx)
	if err != nil {
		return err
	}
	changes, err := m.Changes(ours)
	if err != nil {
		return err
	}
	times, err := m.times(mtime.Version{Tree: ours, Times: v.volume.Times()}, changes, v.volume.Skew())
	if err != nil {
		return err
	}
	dates := volume.Dates{}
	maps.Copy(dates, times.Written)
	maps.Copy(dates, times.Touched)
	// Half of the changes would later pass for the work of a command.
	return v.volume.Write(context.WithoutCancel(ctx), changes, dates)
}

// newVolume copies a tree to the engine, and adds a mount point for each mount inside it. No snapshot has those, and
// the engine cannot make them in a copy that is mounted read-only.
func (s *Site) newVolume(
	ctx context.Context, host *Host, tree snapshot.Hash, times snapshot.Times, inside []container.Mount,
) (*trackedVolume, error) {
	if err := s.furnish(ctx, host); err != nil {
		return nil, err
	}
	store, points := host.Store, mountPoints(host.Location.Root, inside)
	var missing []snapshot.Change
	for _, path := range slices.Sorted(maps.Keys(points)) {
		present, err := store.Lookup(tree, path)
		if err != nil {
			return nil, err
		}
		if present == (snapshot.Entry{}) {
			missing = append(missing, snapshot.Change{Path: path, After: points[path]})
		}
	}
	tree, err := store.Edit(tree, missing)
	if err != nil {
		return nil, err
	}
	files := &trackedVolume{site: s, tree: tree, times: times}
	return files, s.retry(func() (err error) {
		files.Copy, err = s.volumes.New(ctx, tree, times)
		return err
	})
}

// mountPoints returns, by their paths from root, the empty files and directories that the mounts need.
func mountPoints(root string, inside []container.Mount) map[string]snapshot.Entry {
	dir := snapshot.Entry{Kind: snapshot.Dir, Mode: 0o755}
	points := map[string]snapshot.Entry{}
	for _, m := range inside {
		path, entry := strings.TrimPrefix(m.Target, root+"/"), dir
		if info, err := os.Stat(m.Source); m.Kind == container.Bind && err == nil && !info.IsDir() || m.File != "" {
			entry = snapshot.Entry{Kind: snapshot.File, Mode: 0o644, Hash: snapshot.Empty()}
		}
		for ; path != "."; path, entry = filepath.Dir(path), dir {
			points[path] = entry
		}
	}
	return points
}
