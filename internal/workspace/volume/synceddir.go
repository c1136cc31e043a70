package volume

import (
	"context"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// SyncedDir keeps a small directory of the host and a volume in sync, for an engine that cannot bind-mount the
// directory. Only one of the two may change between calls. Trust the directory no more than one that containers write.
type SyncedDir struct {
	// Mount shows the volume, at any Target.
	Mount container.Mount
	maker *Maker
	dir   string

	mu sync.Mutex
	// synced is the tree that both held after the last call.
	synced snapshot.Hash
}

// SyncedDir returns a SyncedDir. name must be unique in the run. Call Push before using the volume.
func (m *Maker) SyncedDir(name, dir string) *SyncedDir {
	return &SyncedDir{Mount: volume(name), maker: m, dir: dir, synced: snapshot.Empty()}
}

func volume(name string) container.Mount {
	return container.Mount{Kind: container.Scratch, Source: name, Target: protocol.CopyDir, Durable: true}
}

// Push copies the directory's changes to the volume.
func (d *SyncedDir) Push(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	store := d.maker.Store
	// The scanner is not closed, since no later run has a use for its stat cache.
	tree, _, err := store.NewScanner(d.dir, snapshot.ScanOptions{}).Take(ctx)
	if err != nil || tree == d.synced {
		return err
	}
	changes, err := store.Diff(d.synced, tree)
	if err == nil {
		err = d.maker.write(ctx, d.Mount, changes, nil)
	}
	if err == nil {
		d.synced = tree
	}
	return err
}

// Pull copies the volume's changes to the directory.
func (d *SyncedDir) Pull(ctx context.Context) error { return d.pull(ctx, d.maker) }

// Salvage is Pull for a volume that is too large, and about to be lost. It takes up to maxBytes.
func (d *SyncedDir) Salvage(ctx context.Context, maxBytes int64) error {
	return d.pull(ctx, d.maker.within(maxBytes))
}

func (d *SyncedDir) pull(ctx context.Context, m *Maker) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	store := d.maker.Store
	args := guestcopy.ReadArgs(d.Mount.Target, "")
	now, err := m.read(ctx, state{tree: snapshot.Empty()}, d.synced, []container.Mount{d.Mount}, args)
	if err != nil {
		return err
	}
	changes, err := store.Diff(d.synced, now.tree)
	if err == nil {
		err = store.Apply(d.dir, changes, snapshot.ApplyOptions{Force: true})
	}
	if err == nil {
		d.synced = now.tree
	}
	return err
}
