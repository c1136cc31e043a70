package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Change is what happens to one path, which is slash-separated and relative to the tree's root. A directory's Entry
// has no Hash here: what is in it has changes of its own.
type Change struct {
	Path          string
	Before, After Entry
}

// Shallow returns the entry as a Change holds it.
func (e Entry) Shallow() Entry {
	if e.Kind == Dir {
		e.Hash = Hash{}
	}
	return e
}

// Diff returns the changes from one tree to another, each directory before its contents. A directory that is added or
// removed has a change for itself and one for everything in it.
func (s *Store) Diff(from, to Hash) ([]Change, error) {
	var changes []Change
	err := s.diff(&changes, "", from, to)
	return changes, err
}

func (s *Store) diff(changes *[]Change, prefix string, from, to Hash) error {
	if from == to {
		return nil
	}
	pairs := map[string][2]Entry{}
	for side, tree := range []Hash{from, to} {
		entries, err := s.Tree(tree)
		if err != nil {
			return err
		}
		for _, e := range entries {
			pair := pairs[e.Name]
			pair[side] = e.Entry
			pairs[e.Name] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		before, after := pairs[name][0], pairs[name][1]
		if before.Shallow() != after.Shallow() {
			*changes = append(*changes, Change{Path: prefix + name, Before: before.Shallow(), After: after.Shallow()})
		}
		if err := s.diff(changes, prefix+name+"/", before.Listing(), after.Listing()); err != nil {
			return err
		}
	}
	return nil
}

// SortChanges returns the changes in the order of Diff.
func SortChanges(byPath map[string]Change) []Change {
	return slices.SortedFunc(maps.Values(byPath), func(a, b Change) int {
		return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
	})
}

// Listing returns a directory's tree, and the empty one for anything else.
func (e Entry) Listing() Hash {
	if e.Kind == Dir {
		return e.Hash
	}
	return Empty()
}

// Reverse returns the changes that undo the given ones.
func Reverse(changes []Change) []Change {
	reversed := make([]Change, len(changes))
	for i, c := range changes {
		reversed[i] = Change{Path: c.Path, Before: c.After, After: c.Before}
	}
	return reversed
}

// Edit returns a tree with each change's After at its Path, and ignores Before. A directory that stays a directory
// keeps its contents, and missing parent directories are created.
func (s *Store) Edit(tree Hash, changes []Change) (Hash, error) {
	if len(changes) == 0 {
		return tree, nil
	}
	listed, err := s.Tree(tree)
	if err != nil {
		return tree, err
	}
	entries, below := map[string]Entry{}, map[string][]Change{}
	for _, e := range listed {
		entries[e.Name] = e.Entry
	}
	for _, c := range changes {
		name, rest, deeper := strings.Cut(c.Path, "/")
		switch {
		case !ValidName(name):
			return tree, fmt.Errorf("%q is no name of a file", name)
		case deeper:
			below[name] = append(below[name], Change{Path: rest, After: c.After})
		case c.After.Kind == Dir:
			entries[name] = Entry{Kind: Dir, Mode: c.After.Mode, Hash: entries[name].Listing()}
		default:
			entries[name] = c.After
		}
	}
	for name, inner := range below {
		dir := entries[name]
		switch adds := slices.ContainsFunc(inner, func(c Change) bool { return c.After.Kind != Absent }); {
		case dir.Kind != Dir && !adds:
			continue
		case dir.Kind == Absent:
			dir = Entry{Kind: Dir, Mode: 0o755, Hash: Empty()}
		case dir.Kind != Dir:
			return tree, fmt.Errorf("%q is no directory, and cannot hold %q", name, inner[0].Path)
		}
		if dir.Hash, err = s.Edit(dir.Hash, inner); err != nil {
			return tree, err
		}
		entries[name] = dir
	}
	listed = listed[:0]
	for name, e := range entries {
		if e.Kind != Absent {
			listed = append(listed, Named{name, e})
		}
	}
	return s.PutTree(listed)
}
