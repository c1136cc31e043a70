package snapshot

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Conflicts returns the sorted paths at which applying the changes would lose something: a path that is neither its
// Before nor its After, an unknown entry of a directory that is to be removed, and a link or file where a parent
// directory should be. An unreadable path is a conflict. What an interrupted Apply of the same changes left behind is
// not. Conflicts changes nothing.
//
// now is a snapshot of root that has just been taken, or Empty. A file that has its Before there is not read again.
func (s *Store) Conflicts(root string, now Hash, changes []Change) ([]string, error) {
	all, err := byPath(changes)
	if err != nil {
		return nil, err
	}
	at, err := newCursor(root)
	if err != nil {
		return nil, err
	}
	defer at.close()
	check := conflictCheck{
		at: at, now: s.Finder(now), changes: all, parents: map[string]bool{}, found: map[string]bool{},
	}
	for _, p := range slices.Sorted(maps.Keys(all)) {
		if err := check.change(all[p]); safefs.Denied(err) {
			check.found[p] = true
		} else if err != nil {
			return nil, fmt.Errorf("cannot read %q: %w", p, err)
		}
	}
	return slices.Sorted(maps.Keys(check.found)), nil
}

type conflictCheck struct {
	at             *cursor
	now            *Finder
	changes        map[string]Change
	parents, found map[string]bool
}

func (k *conflictCheck) change(c Change) error {
	for p := safefs.Parent(c.Path); p != "" && !k.parents[p]; p = safefs.Parent(p) {
		k.parents[p] = true
		if _, changes := k.changes[p]; changes {
			continue
		}
		st, err := k.at.stat(p)
		if err != nil {
			return err
		}
		if kind := entryOf(st).Kind; kind != Dir && kind != Absent {
			k.found[p] = true
		}
	}
	st, err := k.at.stat(c.Path)
	if err != nil {
		return err
	}
	justRead := c.Before.Kind == File && entryOf(st).Kind == File && k.now.Find(c.Path) == c.Before
	if !justRead && !k.at.expected(c, st) {
		k.found[c.Path] = true
		return nil
	}
	if entryOf(st).Kind != Dir || c.After.Kind == Dir {
		return nil
	}
	names, err := k.at.names(c.Path)
	for _, name := range names {
		p := c.Path + "/" + name
		if _, changes := k.changes[p]; !changes {
			if st, err := k.at.stat(p); err != nil || !k.at.isLeftover(p, st) {
				k.found[p] = true
			}
		}
	}
	return err
}
