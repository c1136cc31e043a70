package volume

import (
	"context"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Mirror is a volume that holds a tree, and that commands only read. Its methods are called one at a time.
type Mirror struct {
	maker *Maker
	mount container.Mount
	// tree is zero until the volume is made.
	tree  snapshot.Hash
	times snapshot.Times
}

// Mirror returns a Mirror in the Scratch volume with a name. The first Update creates that.
func (m *Maker) Mirror(name string) *Mirror {
	// Like a layer, it stays for the whole run, so the stash need not hold its files too.
	return &Mirror{maker: m, mount: container.Mount{Kind: container.Scratch, Source: name, Target: protocol.LayerDir}}
}

// Update makes the volume hold a tree, with the modification times.
func (v *Mirror) Update(ctx context.Context, tree snapshot.Hash, times snapshot.Times) error {
	if tree == v.tree && times == v.times {
		return nil
	}
	from, store := v.tree, v.maker.Store
	if from == (snapshot.Hash{}) {
		from = snapshot.Empty()
	}
	changes, err := store.Diff(from, tree)
	if err != nil {
		return err
	}
	dates, err := datesFor(store, changes, v.times, times)
	if err == nil {
		err = v.maker.write(ctx, v.mount, changes, dates)
	}
	if err == nil {
		v.tree, v.times = tree, times
	}
	return err
}
