// Package diff merges the trees of snapshots, and shows their changes as a patch, a table or a summary.
package diff

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxText is the size of the largest file that is compared by line.
const maxText = 16 << 20

// Merged is the result of a merge.
type Merged struct {
	// Tree has our version at each of the Conflicts, which are sorted paths.
	Tree      snapshot.Hash
	Conflicts []string
	// Aside holds, as the changes that would write them, the versions of ignored files that Tree does not have.
	Aside []snapshot.Change
}

// Merge is a three-way merge of trees. It writes only objects, and reads only what both sides changed.
//
// An ignored file is never a conflict. Our version stays and theirs is set aside, unless ours is in the way of
// something of theirs that is not ignored.
func Merge(s *snapshot.Store, base, ours, theirs snapshot.Hash, ignored Ignored) (Merged, error) {
	m := merger{store: s, ignored: ignored}
	tree, err := m.tree("", base, ours, theirs)
	if err != nil {
		return Merged{}, err
	}
	slices.Sort(m.conflicts)
	return Merged{tree, m.conflicts, m.aside}, nil
}

// MergeFile is Merge for three versions of one file. ok is false if they conflict.
func MergeFile(s *snapshot.Store, base, ours, theirs snapshot.Entry) (merged snapshot.Entry, ok bool) {
	if base.Kind != snapshot.File || ours.Kind != snapshot.File || theirs.Kind != snapshot.File {
		return merged, false
	}
	merged, ok, err := (&merger{store: s}).file(base, ours, theirs)
	return merged, ok && err == nil
}

type merger struct {
	store     *snapshot.Store
	ignored   Ignored
	conflicts []string
	aside     []snapshot.Change
}

// pick merges a value that has no parts. It gives ours and false if the sides changed it in different ways.
func pick[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func (m *merger) tree(prefix string, base, ours, theirs snapshot.Hash) (snapshot.Hash, error) {
	if hash, ok := pick(base, ours, theirs); ok {
		return hash, nil
	}
	versions := map[string][3]snapshot.Entry{}
	for side, tree := range []snapshot.Hash{base, ours, theirs} {
		entries, err := m.store.Tree(tree)
		if err != nil {
			return ours, err
		}
		for _, e := range entries {
			v := versions[e.Name]
			v[side] = e.Entry
			versions[e.Name] = v
		}
	}
	var merged []snapshot.Named
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		v := versions[name]
		entry, err := m.entry(prefix+name, v[0], v[1], v[2])
		if err != nil {
			return ours, err
		}
		if entry.Kind != snapshot.Absent {
			merged = append(merged, snapshot.Named{Name: name, Entry: entry})
		}
	}
	return m.store.PutTree(merged)
}

func (m *merger) entry(path string, base, ours, theirs snapshot.Entry) (snapshot.Entry, error) {
	if entry, ok := pick(base, ours, theirs); ok {
		return entry, nil
	}
	const dir, file = snapshot.Dir, snapshot.File
	switch {
	case ours.Kind == dir && theirs.Kind == dir:
		mode, ok := pick(base.Mode, ours.Mode, theirs.Mode)
		if !ok || base.Kind != dir && ours.Mode != theirs.Mode {
			mode = ours.Mode
			if !m.ignored(path, true) {
				m.conflicts = append(m.conflicts, path)
			}
		}
		hash, err := m.tree(path+"/", base.Listing(), ours.Hash, theirs.Hash)
		return snapshot.Entry{Kind: dir, Mode: mode, Hash: hash}, err
	case base.Kind == file && ours.Kind == file && theirs.Kind == file:
		if entry, ok, err := m.file(base, ours, theirs); ok || err != nil {
			return entry, err
		}
	}
	return m.choose(path, base, ours, theirs)
}

// choose settles a path whose versions cannot be combined.
func (m *merger) choose(path string, base, ours, theirs snapshot.Entry) (snapshot.Entry, error) {
	ourChanges, ourErr := m.changesAt(path, base, ours)
	theirChanges, theirErr := m.changesAt(path, base, theirs)
	if err := cmp.Or(ourErr, theirErr); err != nil {
		return ours, err
	}
	// A side that has only deleted from a directory loses nothing if the other removes it.
	theyRemoved := base.Kind == snapshot.Dir && ours.Kind == snapshot.Dir
	weRemoved := base.Kind == snapshot.Dir && theirs.Kind == snapshot.Dir
	if theyRemoved {
		ourChanges = written(ourChanges)
	} else if weRemoved {
		theirChanges = written(theirChanges)
	}
	ourWork, theirWork := m.ignored.Others(counted(ourChanges)), m.ignored.Others(counted(theirChanges))
	switch {
	case len(ourChanges) == 0:
		return theirs, nil
	case len(theirWork) == 0:
		m.aside = append(m.aside, Contents(theirChanges)...)
	case len(ourWork) == 0 && theyRemoved && theirs.Kind == snapshot.Absent:
		return m.only(path, ours, ourChanges)
	case len(ourWork) == 0:
		m.aside = append(m.aside, Contents(ourChanges)...)
		return theirs, nil
	case theyRemoved:
		m.conflicts = append(m.conflicts, Files(ourWork)...)
	case weRemoved:
		m.conflicts = append(m.conflicts, Files(theirWork)...)
	default:
		m.conflicts = append(m.conflicts, path)
	}
	return ours, nil
}

// changesAt returns the changes at and below a path.
func (m *merger) changesAt(path string, before, after snapshot.Entry) ([]snapshot.Change, error) {
	changes, err := m.store.Diff(before.Listing(), after.Listing())
	for i := range changes {
		changes[i].Path = path + "/" + changes[i].Path
	}
	if before.Shallow() != after.Shallow() {
		own := snapshot.Change{Path: path, Before: before.Shallow(), After: after.Shallow()}
		changes = slices.Insert(changes, 0, own)
	}
	return changes, err
}

// only returns the directory at a path with nothing in it but what the changes wrote.
func (m *merger) only(path string, dir snapshot.Entry, changes []snapshot.Change) (snapshot.Entry, error) {
	wanted := map[string]bool{}
	for _, c := range changes {
		wanted[c.Path] = true
		above(c.Path, func(parent string) bool { wanted[parent] = true; return false })
	}
	all, err := m.store.Diff(snapshot.Empty(), dir.Hash)
	if err != nil {
		return dir, err
	}
	all = slices.DeleteFunc(all, func(c snapshot.Change) bool { return !wanted[path+"/"+c.Path] })
	dir.Hash, err = m.store.Edit(snapshot.Empty(), all)
	return dir, err
}

func written(changes []snapshot.Change) []snapshot.Change {
	return slices.DeleteFunc(changes, func(c snapshot.Change) bool { return c.After.Kind == snapshot.Absent })
}

func (m *merger) file(base, ours, theirs snapshot.Entry) (merged snapshot.Entry, ok bool, err error) {
	mode, ok := pick(base.Mode, ours.Mode, theirs.Mode)
	if !ok {
		return merged, false, nil
	}
	base.Mode, ours.Mode, theirs.Mode = mode, mode, mode
	if merged, ok = pick(base, ours, theirs); ok {
		return merged, true, nil
	}
	var texts [3]string
	for i, e := range []snapshot.Entry{base, ours, theirs} {
		if texts[i], ok, err = readText(m.store, e); !ok {
			return merged, false, err
		}
	}
	text, ok := mergeLines(splitLines(texts[0]), splitLines(texts[1]), splitLines(texts[2]))
	if !ok {
		return merged, false, nil
	}
	merged.Size = int64(len(text))
	merged.Hash, err = m.store.PutBytes([]byte(text))
	return merged, true, err
}

// readText returns an entry's content, unless it is binary, too large or not stored. An absent entry is empty text.
func readText(s *snapshot.Store, e snapshot.Entry) (text string, ok bool, err error) {
	if e.Kind == snapshot.Absent {
		return "", true, nil
	}
	if e.Size > maxText || !s.Has(e.Hash) {
		return "", false, nil
	}
	data, err := s.Bytes(e.Hash)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", false, err
	}
	return string(data), true, nil
}
