package snapshot

import (
	"slices"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Overlay returns a tree with those of the changes that allow accepts, given what the tree holds at their paths. Unlike
// Edit, it never takes away or replaces anything that no accepted change names: it also skips the removal of a
// directory in which something stays, and a write below a file that stays. The changes are in the order of Diff.
func (s *Store) Overlay(tree Hash, changes []Change, allow func(c Change, now Entry) bool) (Hash, error) {
	finder := s.Finder(tree)
	accepted := map[string]Entry{}
	for _, c := range slices.Backward(changes) {
		now := finder.Find(c.Path)
		ok := allow(c, now.Shallow())
		if ok && now.Kind == Dir && c.After.Kind != Dir {
			for _, inside := range finder.listing(c.Path) {
				after, found := accepted[c.Path+"/"+inside.Name]
				ok = ok && found && after.Kind == Absent
			}
		}
		if ok {
			accepted[c.Path] = c.After
		}
	}
	var made []Change
	for _, c := range changes {
		_, ok := accepted[c.Path]
		if ok && (c.After.Kind == Absent || finder.canHold(safefs.Parent(c.Path), accepted)) {
			made = append(made, c)
		}
	}
	if finder.err != nil {
		return tree, finder.err
	}
	return s.Edit(tree, made)
}

// WithParents returns the changes, in the order of Diff, together with one that makes a directory of each parent that
// is none in the tree. Edit then makes them whatever is in their way.
func (s *Store) WithParents(tree Hash, changes []Change) ([]Change, error) {
	finder, all := s.Finder(tree), map[string]Change{}
	for _, c := range changes {
		all[c.Path] = c
	}
	for _, c := range changes {
		for dir := safefs.Parent(c.Path); dir != "" && c.After.Kind != Absent; dir = safefs.Parent(dir) {
			if _, named := all[dir]; !named && finder.Find(dir).Kind != Dir {
				all[dir] = Change{Path: dir, After: Entry{Kind: Dir, Mode: 0o755}}
			}
		}
	}
	return SortChanges(all), finder.err
}

// canHold reports whether dir is a directory after the accepted changes, or can be made one.
func (f *Finder) canHold(dir string, accepted map[string]Entry) bool {
	for ; dir != ""; dir = safefs.Parent(dir) {
		after, changed := accepted[dir]
		if !changed {
			after = f.Find(dir)
		}
		if after.Kind != Dir && after.Kind != Absent {
			return false
		}
	}
	return true
}
