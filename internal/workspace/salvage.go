package workspace

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// On any other engine, work that is over --snapshot-size waits in its volume. On a worker it cannot, so it waits in the
// state directory.

// salvageRoom is the space that a run's salvages share.
type salvageRoom struct {
	mu sync.Mutex
	// reserve is what stays free: half of what was free before the first of them.
	reserve int64
}

// salvage lets fetch take what is left of the salvageRoom. fetch has no time-out, since it may have waited long for its
// turn. A transfer that stalls still ends.
func (h *Host) salvage(ctx context.Context, fetch func(ctx context.Context, room int64) error) error {
	h.salvaged.mu.Lock()
	defer h.salvaged.mu.Unlock()
	var disk unix.Statfs_t
	if err := unix.Statfs(h.writes.StateDir, &disk); err != nil {
		return fmt.Errorf("cannot tell how much space %s has: %w", h.writes.StateDir, err)
	}
	free := int64(disk.Bavail * uint64(disk.Bsize))
	h.salvaged.reserve = cmp.Or(h.salvaged.reserve, free/2)
	return fetch(context.WithoutCancel(ctx), max(free-h.salvaged.reserve, 1))
}

// Salvage follows a Collect that has failed with why. If the copy ends with a worker and is too large, it returns its
// tree all the same, to be kept and never merged unasked. Otherwise it returns the base.
func (c *Copy) Salvage(ctx context.Context, why error, warn func(string)) snapshot.Hash {
	if !c.OnWorker() || !volume.IsTooLarge(why) {
		return c.base
	}
	defer c.volume.takeTurn()()
	var tree snapshot.Hash
	var leftOut []string
	var changes []snapshot.Change
	err := c.Host.salvage(ctx, func(ctx context.Context, room int64) error {
		return c.retry(func() (err error) {
			tree, leftOut, err = c.volume.Salvage(ctx, room)
			return err
		})
	})
	if err == nil {
		changes, err = c.mergeable(tree, leftOut, warn)
	}
	if err == nil {
		tree, err = c.Host.Store.Edit(c.base, changes)
	}
	if err != nil {
		warn("the copy's changes end with its worker, since no part of them could be fetched: " + err.Error())
		return c.base
	}
	const kept = "the copy cannot wait on its worker, so its changes are kept on this machine for `nestbox apply`"
	if len(leftOut) > 0 {
		warn(kept + ", but for these, which are too large and end with the worker: " + truncate.List(leftOut))
	} else {
		warn(kept)
	}
	return tree
}
