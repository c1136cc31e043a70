package volume

import (
	"context"
	"fmt"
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
	// overlay is nil for a volume of its own.
	overlay *Copy

	mu sync.Mutex
	// synced is the tree that both held after the last call.
	synced snapshot.Hash
	// pulled is unset if commands have not been known to write the volume.
	pulled bool
}

// SyncedDir returns a SyncedDir. name must be unique in the run. Call Push before using the volume.
func (m *Maker) SyncedDir(name, dir string) *SyncedDir {
	return &SyncedDir{Mount: volume(name), maker: m, dir: dir, synced: snapshot.Empty()}
}

func volume(name string) container.Mount {
	return container.Mount{Kind: container.Scratch, Source: name, Target: protocol.CopyDir, Durable: true}
}

func (d *SyncedDir) scan(ctx context.Context) (snapshot.Hash, error) {
	// The scanner is not closed, since no later run has a use for its stat cache.
	tree, _, err := d.maker.Store.NewScanner(d.dir, snapshot.ScanOptions{}).Take(ctx)
	return tree, err
}

// Share makes the volume an overlay if other directories have begun with the same content, which leaves Push nothing to
// send. It must be the first call, and the directory cannot be reopened.
func (d *SyncedDir) Share(ctx context.Context) error {
	tree, err := d.scan(ctx)
	m := d.maker
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.Plain || !m.probed {
		return err
	}
	l, seen := m.dirLayers[tree]
	if m.dirLayers == nil {
		m.dirLayers = map[snapshot.Hash]*layer{}
	}
	if seen && l == nil {
		l = &layer{name: fmt.Sprintf("dir-%.12s", tree), tree: tree}
		if err := m.writeLayer(ctx, l); err != nil {
			return err
		}
	}
	m.dirLayers[tree] = l
	if l == nil {
		return nil
	}
	if d.overlay, err = m.takeSlot(ctx, l); err == nil {
		d.Mount, d.synced = d.overlay.Mount, tree
	}
	return err
}

// Discard gives back the disk space of a volume that nobody needs any more.
func (d *SyncedDir) Discard() {
	d.maker.Runner.Release([]container.Mount{d.Mount})
	if d.overlay != nil && d.pulled {
		d.overlay.Discard()
	}
}

// Push copies the directory's changes to the volume.
func (d *SyncedDir) Push(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	store := d.maker.Store
	tree, err := d.scan(ctx)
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
	mounts, discard := []container.Mount{d.Mount}, []string(nil)
	if d.overlay != nil {
		mounts, discard = d.overlay.planRead(false)
	}
	d.pulled = true
	args := guestcopy.ReadArgs(d.Mount.Target, "", discard...)
	now, err := m.read(ctx, state{tree: snapshot.Empty()}, d.synced, mounts, args)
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
