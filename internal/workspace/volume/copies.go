// Package volume keeps files in the engine's volumes: private copies of a snapshot, and what a remote engine cannot
// bind-mount. A tree is written once, as a layer. Each copy is an overlay on that layer or, if the engine has no
// overlays, a volume of its own. Containers do all the writing and reading, with package guestcopy, so the host needs
// no access to the engine's files.
package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// A Read that carries more than this is Heavy.
	heavyChanges, heavyBytes = 2000, 16 << 20
)

// Maker makes the copies of one run. It is safe for concurrent use.
type Maker struct {
	Runner container.Runner
	Store  *snapshot.Store
	// MaxBytes bounds the changes that are read from one copy.
	MaxBytes int64
	// Rules, if set, say what may be left out of changes that are over MaxBytes.
	Rules func() *ignore.Rules
	// Plain turns overlays off. It is also set, after a call of Warn, when the engine turns out to have none.
	Plain bool
	Warn  func(string)
	// Remote is set if the engine is behind a link. Transfers are then compressed and timed, and no content crosses
	// twice.
	Remote bool
	// Kept, if set, spares a large workspace most of the writing of its first layer.
	Kept *Kept

	held   held
	mu     sync.Mutex
	probed bool
	layers []*layer
	// dirLayers has a key for each tree that a SyncedDir has begun with, and a layer once a second one has.
	dirLayers map[snapshot.Hash]*layer
	// restored names the layers of an earlier run whose trees have been written anew.
	restored []string
}

// Copy is a directory that starts as a tree.
type Copy struct {
	// Mount shows it, at any Target.
	Mount container.Mount
	maker *Maker
	layer *layer
	slot  string

	last atomic.Pointer[state]
	// likely is the tree that a remote engine's copy holds, unless a command has changed it since.
	likely atomic.Pointer[snapshot.Hash]
	// discard holds the directories that this copy's next Read empties, and prewarmed is set while that Read's mounts
	// must stay as they are. The Maker's mu guards both.
	discard   []string
	prewarmed bool
}

// New returns a copy of a tree, with the modification times. A file whose time is not known gets the present one.
func (m *Maker) New(ctx context.Context, tree snapshot.Hash, times snapshot.Times) (*Copy, error) {
	return m.newCopy(ctx, tree, times, m.Kept)
}

// NewPartial is New for a tree that is only a part of the workspace, and so must not take the place of the kept one.
func (m *Maker) NewPartial(ctx context.Context, tree snapshot.Hash, times snapshot.Times) (*Copy, error) {
	return m.newCopy(ctx, tree, times, nil)
}

func (m *Maker) newCopy(ctx context.Context, tree snapshot.Hash, times snapshot.Times, k *Kept) (*Copy, error) {
	c, missing, err := m.reserve(ctx, tree, times, k)
	switch {
	case err != nil:
	case c.Mount.Kind == container.Overlay:
		c.last.Store(&state{times: c.layer.times})
	case tree == snapshot.Empty():
		// A plain volume gets its owner by being written.
		err = c.Write(ctx, nil, nil)
	default:
		missing, err = m.Store.Diff(snapshot.Empty(), tree)
	}
	if err == nil {
		err = c.Mirror(ctx, missing, times)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a private copy of the workspace: %w", err)
	}
	return c, nil
}

// reserve returns a copy of a layer, and the changes from that layer to the tree.
func (m *Maker) reserve(
	ctx context.Context, tree snapshot.Hash, times snapshot.Times, k *Kept,
) (*Copy, []snapshot.Change, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, missing, err := m.layerFor(ctx, tree, times, k)
	if err != nil {
		return nil, nil, err
	}
	c, err := m.takeSlot(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	if !m.Plain && !m.probed {
		err := c.Write(ctx, nil, nil)
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		if err != nil {
			m.Plain = true
			m.Warn("the engine cannot mount overlays, so private workspaces are full copies; `nestbox doctor` says why")
		}
		m.probed = true
	}
	if m.Plain {
		c.Mount = Address{Layer: l.name, Slot: c.slot, Plain: true}.mount()
	} else {
		m.Kept.save()
	}
	return c, missing, nil
}

// takeSlot returns a new overlay on a layer. m.mu is held.
func (m *Maker) takeSlot(ctx context.Context, l *layer) (*Copy, error) {
	if !m.Plain && l.slots > 0 && l.slots%slotBatch == 0 {
		if err := m.write(ctx, l.mount(), slotDirs(l.slots), nil); err != nil {
			return nil, err
		}
	}
	c := &Copy{maker: m, layer: l, slot: strconv.Itoa(l.slots)}
	l.slots++
	c.Mount = Address{Layer: l.name, Slot: c.slot}.mount()
	c.Mount.Kept = l.mount().Kept
	return c, nil
}

// Write applies changes to the copy. A file without a date gets the present time.
func (c *Copy) Write(ctx context.Context, changes []snapshot.Change, dates Dates) error {
	if c.maker.Remote {
		if tree, err := c.maker.Store.Edit(c.likelyTree(), changes); err == nil {
			c.likely.Store(&tree)
		}
	}
	return c.maker.write(ctx, c.Mount, changes, dates)
}

func (c *Copy) likelyTree() snapshot.Hash { return *cmp.Or(c.likely.Load(), &c.layer.tree) }

// Discard gives back the disk space of a copy that nobody needs any more. That of an overlay goes with the next Read of
// any copy of its layer, which saves a container.
func (c *Copy) Discard() {
	if c.Mount.Kind != container.Overlay {
		c.maker.Runner.Release([]container.Mount{c.Mount})
		return
	}
	c.maker.mu.Lock()
	defer c.maker.mu.Unlock()
	c.layer.discarded = append(c.layer.discarded, path.Join(protocol.LayerDir, c.slot, "upper"))
}

// PrewarmRead starts the container of the next Read. Call cancel before that Read.
func (c *Copy) PrewarmRead() (cancel func()) {
	mounts, _ := c.planRead(true)
	return c.maker.Runner.Prewarm(c.maker.forRead(mounts))
}

// planRead returns the mounts of the next Read, and the directories that it empties. A plan that is made ahead is kept
// for that Read, since its container has those mounts.
func (c *Copy) planRead(ahead bool) (mounts []container.Mount, discard []string) {
	c.maker.mu.Lock()
	defer c.maker.mu.Unlock()
	if !c.prewarmed {
		c.discard, c.layer.discarded = c.layer.discarded, nil
	}
	c.prewarmed = ahead
	layer := c.layer.mount()
	layer.ReadOnly = len(c.discard) == 0
	mounts = []container.Mount{c.Mount, layer}
	if c.layer.kept != nil {
		kept := c.layer.kept.mount(keptDir)
		kept.ReadOnly = true
		mounts = append(mounts, kept)
	}
	return mounts, c.discard
}

// Read returns the tree that the copy now holds. If its changes are too large, it passes over the largest build
// outputs, from then on: see LeftOut.
func (c *Copy) Read(ctx context.Context) (snapshot.Hash, error) {
	if c.layer.treeIsGone {
		if err := c.maker.restore(ctx, c.layer); err != nil {
			return snapshot.Hash{}, fmt.Errorf("cannot read a private workspace: %w", err)
		}
	}
	mounts, discard := c.planRead(false)
	args := guestcopy.ReadArgs(protocol.CopyDir, c.layer.lowerDir(), discard...)
	lower := state{tree: c.layer.tree, times: c.layer.times, leftOut: c.LeftOut()}
	now, err := c.maker.read(ctx, lower, c.likelyTree(), mounts, args)
	if errors.Is(err, errTooManyChanges) && c.maker.Rules != nil {
		// If they cannot even be measured, their size is still the reason to give.
		if more, _ := c.maker.chooseLeftOut(ctx, c.layer, mounts, lower.leftOut, false); len(more) > 0 {
			lower.leftOut = slices.Concat(lower.leftOut, more)
			now, err = c.maker.read(ctx, lower, c.likelyTree(), mounts, args)
		}
	}
	if err != nil {
		return now.tree, fmt.Errorf("cannot read a private workspace: %w", err)
	}
	c.last.Store(&now)
	c.likely.Store(&now.tree)
	return now.tree, nil
}

// Heavy reports whether the last Read was large. Each Read goes through all the changes since the copy was made.
func (c *Copy) Heavy() bool {
	tree := c.state().tree
	if tree == (snapshot.Hash{}) {
		return false
	}
	changes, err := c.maker.Store.Diff(c.layer.tree, tree)
	files, bytes := measure(changes)
	return err != nil || files > heavyChanges || bytes > heavyBytes
}
