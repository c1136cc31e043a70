package undo

import (
	"path"
	"slices"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// between returns the changes that a run can have made between two snapshots. No command can change what is masked,
// only move it with its directory, so any other change to it is the user's.
func between(store *snapshot.Store, from, to point) ([]snapshot.Change, error) {
	changes, err := store.Diff(from.tree, to.tree)
	masked := func(c snapshot.Change) bool {
		for dir := path.Dir(c.Path); dir != "."; dir = path.Dir(dir) {
			if slices.Contains(from.masked, dir) && slices.Contains(to.masked, dir) {
				return true
			}
		}
		return c.Before.Kind != snapshot.Dir && c.After.Kind != snapshot.Dir &&
			(slices.Contains(from.masked, c.Path) || slices.Contains(to.masked, c.Path))
	}
	moved := movedPaths(changes, masked)
	return slices.DeleteFunc(changes, func(c snapshot.Change) bool { return !moved[c.Path] && masked(c) }), err
}

// movedPaths returns the places that masked files have left or reached, and the directories above those.
func movedPaths(changes []snapshot.Change, masked func(snapshot.Change) bool) map[string]bool {
	// A file that moves with its directory keeps its name. Content alone would take a copy of a template for a move.
	type file struct {
		name    string
		content snapshot.Hash
	}
	left, gone := map[file][]string{}, map[snapshot.Hash][]string{}
	for _, c := range changes {
		if c.Before.Hash == c.After.Hash || !masked(c) {
			continue
		}
		if c.Before.Kind == snapshot.File {
			before := file{path.Base(c.Path), c.Before.Hash}
			left[before] = append(left[before], c.Path)
			if c.After.Kind == snapshot.Absent {
				gone[before.content] = append(gone[before.content], c.Path)
			}
		}
	}
	var ends []string
	for _, c := range changes {
		if c.After.Kind != snapshot.File || c.Before.Hash == c.After.Hash {
			continue
		}
		// One that is gone counts under any name, since undoing only its arrival would delete its one copy.
		sources := slices.Concat(left[file{path.Base(c.Path), c.After.Hash}], gone[c.After.Hash])
		if len(sources) > 0 {
			ends = append(append(ends, sources...), c.Path)
		}
	}
	moved := map[string]bool{}
	for _, end := range ends {
		for ; end != "."; end = path.Dir(end) {
			moved[end] = true
		}
	}
	return moved
}
