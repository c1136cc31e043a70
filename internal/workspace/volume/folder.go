package volume

import (
	"context"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// SyncedDir keeps a volume and a small directory of the host alike, where the engine cannot mount that directory. Only one
// of the two may change between calls. The directory is no more to be trusted than one that containers write.
type SyncedDir struct {
	// Mount shows the volume, at any Target.
	Mount container.Mount
	maker *Maker
	dir   string

	mu sync.Mutex
	// agreed is the tree that both held after the last call.
	agreed snapshot.Hash
}

// SyncedDir returns a SyncedDir whose volume has a name that is new to the run. Push comes first.
func (m *Maker) SyncedDir(name, dir string) *SyncedDir {
	return &SyncedDir{Mount: volume(name), maker: m, dir: dir, agreed: snapshot.Empty()}
}

func volume(name string) container.Mount {
	return container.Mount{Kind: container.Scratch, Source: name, Target: protocol.CopyDir}
}

// Push brings the directory's changes to the volume.
func (f *SyncedDir) Push(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	store := f.maker.Store
	// The scanner is not closed, since no later run has a use for its stat cache.
	tree, _, err := store.NewScanner(f.dir, snapshot.ScanOptions{}).Take(ctx)
	if err != nil || tree == f.agreed {
		return err
	}
	changes, err := store.Diff(f.agreed, tree)
	if err == nil {
		err = f.maker.write(ctx, f.Mount, changes)
	}
	if err == nil {
		f.agreed = tree
	}
	return err
}

// Pull brings the volume's changes to the directory.
func (f *SyncedDir) Pull(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	store := f.maker.Store
	tree, err := f.maker.read(ctx, snapshot.Empty(), []container.Mount{f.Mount}, "read", f.Mount.Target, "")
	if err != nil {
		return err
	}
	changes, err := store.Diff(f.agreed, tree)
	if err == nil {
		err = store.Apply(f.dir, changes, snapshot.ApplyOptions{Force: true})
	}
	if err == nil {
		f.agreed = tree
	}
	return err
}
