package snapshot

import (
	"cmp"
	"path"
	"slices"
)

// Overlay returns a tree with those of the changes that allow accepts, given what the tree holds at their paths. Unlike
// Edit, it never takes away or replaces anything that no accepted change names: it also skips the removal of a
// directory in which something stays, and a write below a file that stays. The changes are in the order of Diff.
func (s *Store) Overlay(tree Hash, changes []Change, allow func(c Change, now Entry) bool) (Hash, error) {
	index := s.newTreeIndex(tree)
	accepted := map[string]Entry{}
	for _, c := range slices.Backward(changes) {
		now := index.entry(c.Path)
		ok := allow(c, now.Shallow())
		if ok && now.Kind == Dir && c.After.Kind != Dir {
			for name := range index.listing(c.Path) {
				after, found := accepted[c.Path+"/"+name]
				ok = ok && found && after.Kind == Absent
			}
		}
		if ok {
			accepted[c.Path] = c.After
		}
	}
	var made []Change
	for _, c := range changes {
		if _, ok := accepted[c.Path]; ok && (c.After.Kind == Absent || index.canHold(parentOf(c.Path), accepted)) {
			made = append(made, c)
		}
	}
	if index.err != nil {
		return tree, index.err
	}
	return s.Edit(tree, made)
}

// WithParents returns the changes, in the order of Diff, together with one that makes a directory of each parent that
// is none in the tree. Edit then makes them whatever is in their way.
func (s *Store) WithParents(tree Hash, changes []Change) ([]Change, error) {
	index, all := s.newTreeIndex(tree), map[string]Change{}
	for _, c := range changes {
		all[c.Path] = c
	}
	for _, c := range changes {
		for dir := parentOf(c.Path); dir != "" && c.After.Kind != Absent; dir = parentOf(dir) {
			if _, named := all[dir]; !named && index.entry(dir).Kind != Dir {
				all[dir] = Change{Path: dir, After: Entry{Kind: Dir, Mode: 0o755}}
			}
		}
	}
	return SortChanges(all), index.err
}

// treeIndex looks up many paths in one tree, and reads each directory once. It keeps its first error.
type treeIndex struct {
	store    *Store
	root     Hash
	listings map[string]map[string]Entry
	err      error
}

func (s *Store) newTreeIndex(tree Hash) *treeIndex {
	return &treeIndex{store: s, root: tree, listings: map[string]map[string]Entry{}}
}

func (t *treeIndex) entry(p string) Entry {
	if p == "" {
		return Entry{Kind: Dir, Hash: t.root}
	}
	return t.listing(parentOf(p))[path.Base(p)]
}

func (t *treeIndex) listing(dir string) map[string]Entry {
	if listing, known := t.listings[dir]; known {
		return listing
	}
	entries, err := t.store.Tree(t.entry(dir).Listing())
	t.err = cmp.Or(t.err, err)
	listing := map[string]Entry{}
	for _, e := range entries {
		listing[e.Name] = e.Entry
	}
	t.listings[dir] = listing
	return listing
}

// canHold reports whether dir is a directory after the accepted changes, or can be made one.
func (t *treeIndex) canHold(dir string, accepted map[string]Entry) bool {
	for ; dir != ""; dir = parentOf(dir) {
		after, changed := accepted[dir]
		if !changed {
			after = t.entry(dir)
		}
		if after.Kind != Dir && after.Kind != Absent {
			return false
		}
	}
	return true
}
