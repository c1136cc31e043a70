package volume

import (
	"context"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Address says where a Copy is among its run's volumes, in a form for JSON.
type Address struct {
	Layer string `json:"layer"`
	// Tree is the layer's.
	Tree string `json:"tree"`
	Slot string `json:"slot"`
	// Plain is set if the copy is a volume of its own, and not an overlay.
	Plain bool `json:"plain,omitempty"`
	// Borrowed is set if the layer's tree was in the workspace's Kept volume.
	Borrowed bool `json:"borrowed,omitempty"`
}

// Address returns what Reopen needs.
func (c *Copy) Address() Address {
	return Address{
		Layer: c.layer.name, Tree: c.layer.tree.String(), Slot: c.slot,
		Plain: c.Mount.Kind != container.Overlay, Borrowed: c.layer.kept != nil,
	}
}

func (a Address) mount() container.Mount {
	if a.Plain {
		return volume(a.Layer + "-copy-" + a.Slot)
	}
	return container.Mount{Kind: container.Overlay, Source: a.Layer + "/" + a.Slot, Target: protocol.CopyDir}
}

// Reopen returns a copy that an earlier run has made, to be read. The Maker's runner must have adopted that run's
// volumes. times are those of the files that it has not changed.
func (m *Maker) Reopen(at Address, times snapshot.Times) (*Copy, error) {
	tree, err := snapshot.ParseHash(at.Tree)
	if err != nil {
		return nil, fmt.Errorf("the address of a copy is damaged: %w", err)
	}
	lower := &layer{name: at.Layer, tree: tree, times: times, treeIsGone: at.Borrowed}
	return &Copy{Mount: at.mount(), maker: m, layer: lower, slot: at.Slot}, nil
}

// ReopenSyncedDir is Reopen for a SyncedDir, to be pulled.
func (m *Maker) ReopenSyncedDir(ctx context.Context, name, dir string) (d *SyncedDir, err error) {
	d = m.SyncedDir(name, dir)
	d.synced, err = d.scan(ctx)
	return d, err
}
