package workspace

import (
	"context"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Throwaway returns the mount of a copy that nobody reads back, and that lasts until the run ends. It has no git
// directory, no content of a masked file, and none of the paths that leaveOut chooses, which must choose all below a
// directory too. Unlike a fork's, its commands may run as any user.
func (w *Workspace) Throwaway(ctx context.Context, leaveOut func(path string) bool) (container.Mount, error) {
	frozen, err := w.Freeze(ctx)
	if err != nil {
		return container.Mount{}, err
	}
	store := w.Host.Store
	removals, err := store.Diff(frozen, snapshot.Empty())
	if err != nil {
		return container.Mount{}, err
	}
	tree, err := store.Edit(frozen, slices.DeleteFunc(removals, func(c snapshot.Change) bool {
		unstored := c.Before.Kind == snapshot.File && !store.Has(c.Before.Hash)
		return !unstored && !leaveOut(c.Path)
	}))
	if err != nil {
		return container.Mount{}, err
	}
	files, err := w.volumes.NewPartial(ctx, tree, w.timesOf(frozen))
	if err != nil {
		return container.Mount{}, err
	}
	mount := files.Mount
	mount.Target = w.Host.Location.Root
	return mount, nil
}
