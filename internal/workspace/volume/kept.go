package volume

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// A tree is worth keeping if it has this many paths, or this many bytes.
	keepFiles, keepBytes = 5000, 256 << 20
	// keptFile is the record's name, which changes with its format and with the volume's layout.
	keptFile = "kept-layer-v1.json"
	// keptDir is where a container finds the volume beside a run's layer.
	keptDir = protocol.Root + "/kept"
)

// Kept is a volume in which a large workspace's tree stays from one run to the next, so that a run writes only what has
// changed since. One run at a time borrows it, as the tree of its first large layer. It never holds anyone's work: the
// copies' changes are in the run's own volume, and a recovery writes the tree anew.
type Kept struct {
	workspace, file string
	minFiles        int64

	// lock is set once a layer has borrowed the volume. The Maker's mu guards it and unsaved.
	lock *flock.Flock
	// unsaved describes the volume, until a copy has shown that the engine can lay an overlay over it.
	unsaved *keptRecord
}

// NewKept returns the Kept of a workspace, whose record is in stateDir. The caller closes it.
func NewKept(workspace, stateDir string) *Kept {
	// The path is part of the volume's name.
	if absolute, err := filepath.Abs(stateDir); err == nil {
		stateDir = absolute
	}
	return &Kept{workspace: workspace, file: filepath.Join(stateDir, keptFile), minFiles: keepFiles}
}

// Close gives the volume up for the next run.
func (k *Kept) Close() {
	if k.lock != nil {
		_ = k.lock.Close() // The lock goes with the process in any case.
	}
}

func (k *Kept) mount(target string) container.Mount {
	return container.Mount{Kind: container.Cache, Source: k.workspace, Kept: k.file, Target: target}
}

// keptRecord describes what was last written to the volume. It holds only if the volume still has its Seal.
type keptRecord struct {
	Seal  string `json:"seal"`
	Tree  string `json:"tree"`
	Times string `json:"times"`
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
}

// load returns the zero record if there is none.
func (k *Kept) load() (r keptRecord) {
	data, _ := os.ReadFile(k.file)
	if json.Unmarshal(data, &r) != nil {
		return keptRecord{}
	}
	return r
}

// save ignores a failure, after which the next run writes the whole tree. k may be nil.
func (k *Kept) save() {
	if k != nil && k.unsaved != nil {
		data, _ := json.Marshal(k.unsaved)
		_ = os.WriteFile(k.file, data, 0o600)
		k.unsaved = nil
	}
}

// borrow makes the kept volume hold a new layer's tree, if that is large and the volume is free. m.mu is held.
func (m *Maker) borrow(ctx context.Context, k *Kept, l *layer) (borrowed bool, err error) {
	if k == nil || k.lock != nil || m.Plain {
		return false, nil
	}
	lock := flock.New(k.file + ".lock")
	if free, _ := lock.TryLock(); !free {
		return false, nil
	}
	defer func() {
		if !borrowed {
			_ = lock.Close()
		}
	}()
	old := k.load()
	p, patching := m.patchFrom(old, l)
	if !patching {
		p, err = m.whole(l)
	}
	if err != nil || l.files < k.minFiles && l.bytes < keepBytes {
		return false, err
	}
	l.kept = k
	slots, seal := make(chan error, 1), rand.Text()
	go func() { slots <- m.write(ctx, l.mount(), slotDirs(0), nil) }()
	if patching && m.writeKept(ctx, guestcopy.Patch{From: old.Seal, Bytes: old.Bytes, To: seal}, p) != nil {
		patching = false
		p, err = m.whole(l)
	}
	if err == nil && !patching {
		err = m.writeKept(ctx, guestcopy.Patch{To: seal}, p)
	}
	if err := errors.Join(err, <-slots); err != nil {
		return false, err
	}
	k.unsaved = &keptRecord{seal, l.tree.String(), snapshot.Hash(l.times).String(), l.files, l.bytes}
	// An earlier run has had overlays on this very volume.
	k.lock, m.probed = lock, m.probed || patching
	return true, nil
}

// patchFrom returns the way from a record's tree to a layer's, which it measures. It fails without a record, and if
// that tree has been pruned from the store.
func (m *Maker) patchFrom(old keptRecord, l *layer) (p patch, ok bool) {
	tree, treeErr := snapshot.ParseHash(old.Tree)
	times, timesErr := snapshot.ParseHash(old.Times)
	if treeErr != nil || timesErr != nil || old.Seal == "" {
		return p, false
	}
	changes, diffErr := m.Store.Diff(tree, l.tree)
	dates, datesErr := datesFor(m.Store, changes, snapshot.Times(times), l.times)
	if diffErr != nil || datesErr != nil {
		return p, false
	}
	l.files, l.bytes = old.Files, old.Bytes
	for i, c := range changes {
		before, after := m.asWritten(c.Before), m.asWritten(c.After)
		changes[i].After, l.bytes = after, l.bytes+after.Size-before.Size
		if before.Kind != snapshot.Absent {
			l.files--
		}
		if after.Kind != snapshot.Absent {
			l.files++
		}
	}
	return inLower(changes, dates), true
}

func (m *Maker) writeKept(ctx context.Context, seals guestcopy.Patch, p patch) error {
	spec := container.Spec{Mounts: []container.Mount{m.Kept.mount(protocol.LayerDir)}}
	return m.feed(ctx, spec, seals.Args(protocol.LayerDir), func(w io.Writer) error {
		return send(w, m.Store, p.changes, p.dates, route{})
	})
}

// restore writes the tree of an earlier run's layer into that run's volume, since the kept one may have moved on.
func (m *Maker) restore(ctx context.Context, l *layer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.restored, l.name) {
		return nil
	}
	p, err := m.whole(l)
	if err == nil {
		err = m.write(ctx, l.mount(), p.changes, p.dates)
	}
	if err == nil {
		m.restored = append(m.restored, l.name)
	}
	return err
}
