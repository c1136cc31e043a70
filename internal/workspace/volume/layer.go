package volume

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// slotBatch is how many copies' directories are made in a layer at once.
	slotBatch = 128
	// A layer is reused for a tree that differs from it by at most 1/reuseShare, or by at most these amounts.
	reuseShare, reuseChanges, reuseBytes = 10, 200, 16 << 20
	// maxCandidates is how many layers are compared with a tree: the latest, and the first.
	maxCandidates = 4
)

// layer is a volume with a tree that never changes in lower/, and N/upper and N/work for each overlay.
type layer struct {
	name         string
	tree         snapshot.Hash
	times        snapshot.Times
	files, bytes int64
	slots        int
	// kept, if set, has the lower/ in the layer's place. treeIsGone is set if it had in an earlier run.
	kept       *Kept
	treeIsGone bool
	// discarded holds the directories of overlays that the next Read empties. The Maker's mu guards it.
	discarded []string
}

func (l *layer) mount() container.Mount {
	m := container.Mount{Kind: container.Scratch, Source: l.name, Target: protocol.LayerDir, Durable: true}
	if l.kept != nil {
		m.Kept = l.kept.file
	}
	return m
}

// lowerDir returns where a container that reads a copy finds the layer's tree.
func (l *layer) lowerDir() string {
	if l.kept != nil {
		return keptDir + "/lower"
	}
	return protocol.LayerDir + "/lower"
}

// layerFor returns a layer, and the changes from it to the tree. k may be nil. m.mu is held.
func (m *Maker) layerFor(
	ctx context.Context, tree snapshot.Hash, times snapshot.Times, k *Kept,
) (*layer, []snapshot.Change, error) {
	candidates := m.layers
	if older := len(candidates) - maxCandidates; older > 0 {
		candidates = slices.Concat(candidates[:1], candidates[older+1:])
	}
	for _, l := range slices.Backward(candidates) {
		missing, diffErr := m.Store.Diff(l.tree, tree)
		dates, datesErr := datesFor(m.Store, missing, l.times, times)
		if err := cmp.Or(diffErr, datesErr); err != nil || l.similar(m.Store, missing, dates) {
			return l, missing, err
		}
	}
	l := &layer{name: fmt.Sprintf("layer%d-%.6s", len(m.layers), tree), tree: tree, times: times}
	borrowed, err := m.borrow(ctx, k, l)
	if err == nil && !borrowed {
		err = m.writeLayer(ctx, l)
	}
	if err != nil {
		return nil, nil, err
	}
	m.layers = append(m.layers, l)
	m.held.addLayer(l)
	return l, nil, nil
}

func (m *Maker) writeLayer(ctx context.Context, l *layer) error {
	p, err := m.whole(l)
	if err != nil {
		return err
	}
	if !m.Plain {
		p.changes = append(slotDirs(0), p.changes...)
	}
	return m.write(ctx, l.mount(), p.changes, p.dates)
}

// patch is a write to a layer's volume.
type patch struct {
	changes []snapshot.Change
	dates   Dates
}

// whole returns the patch that writes all of a layer's tree, and measures the layer.
func (m *Maker) whole(l *layer) (patch, error) {
	all, err := m.Store.Diff(snapshot.Empty(), l.tree)
	all = slices.DeleteFunc(all, func(c snapshot.Change) bool { return m.asWritten(c.After).Kind == snapshot.Absent })
	l.files, l.bytes = measure(all)
	dates, timeOf := make(Dates, len(all)), m.Store.TimeFinder(l.times)
	for _, c := range all {
		dates[c.Path] = timeOf(c.Path)
	}
	p := inLower(all, dates)
	p.changes = slices.Insert(p.changes, 0, dirChange("lower"))
	return p, err
}

// asWritten returns what a layer has for an entry, which is nothing for a file that was too large to be stored.
func (m *Maker) asWritten(e snapshot.Entry) snapshot.Entry {
	if e.Kind == snapshot.File && !m.Store.Has(e.Hash) {
		return snapshot.Entry{}
	}
	return e
}

// inLower returns the patch that makes changes to a layer's tree.
func inLower(changes []snapshot.Change, dates Dates) patch {
	p := patch{make([]snapshot.Change, 0, len(changes)+1), make(Dates, len(dates))}
	for _, c := range changes {
		p.changes = append(p.changes, snapshot.Change{Path: "lower/" + c.Path, After: c.After})
	}
	for path, date := range dates {
		p.dates["lower/"+path] = date
	}
	return p
}

func measure(changes []snapshot.Change) (files, bytes int64) {
	for _, c := range changes {
		bytes += c.After.Size
	}
	return int64(len(changes)), bytes
}

func dirChange(path string) snapshot.Change {
	return snapshot.Change{Path: path, After: snapshot.Entry{Kind: snapshot.Dir, Mode: 0o755}}
}

func slotDirs(first int) []snapshot.Change {
	var dirs []snapshot.Change
	for i := first; i < first+slotBatch; i++ {
		slot := strconv.Itoa(i)
		dirs = append(dirs, dirChange(slot), dirChange(slot+"/upper"), dirChange(slot+"/work"))
	}
	return dirs
}
