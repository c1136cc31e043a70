// Package diff merges the trees of snapshots, and shows their changes as a patch, a table or a summary.
package diff

import (
	"bytes"
	"maps"
	"slices"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxText is the size of the largest file that is compared by line.
const maxText = 16 << 20

// Merge is a three-way merge of trees. It returns the merged tree and the sorted paths that conflict, at which that
// tree has our version. It writes only objects, and reads only what both sides changed.
func Merge(s *snapshot.Store, base, ours, theirs snapshot.Hash) (merged snapshot.Hash, conflicts []string, err error) {
	m := merger{store: s}
	if merged, err = m.tree("", base, ours, theirs); err != nil {
		return snapshot.Hash{}, nil, err
	}
	slices.Sort(m.conflicts)
	return merged, m.conflicts, nil
}

type merger struct {
	store     *snapshot.Store
	conflicts []string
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
			m.conflicts, mode = append(m.conflicts, path), ours.Mode
		}
		hash, err := m.tree(path+"/", base.Listing(), ours.Hash, theirs.Hash)
		return snapshot.Entry{Kind: dir, Mode: mode, Hash: hash}, err
	case base.Kind == dir && ours.Kind == dir:
		if ok, err := m.canRemove(path, base, ours); !ok {
			return ours, err
		}
		return theirs, nil
	case base.Kind == dir && theirs.Kind == dir:
		_, err := m.canRemove(path, base, theirs)
		return ours, err
	case base.Kind == file && ours.Kind == file && theirs.Kind == file:
		if entry, ok, err := m.file(base, ours, theirs); ok || err != nil {
			return entry, err
		}
	}
	m.conflicts = append(m.conflicts, path)
	return ours, nil
}

// canRemove reports whether one side can remove a directory that the other kept, which is so if the other only deleted
// from it. It records everything that would be lost as a conflict.
func (m *merger) canRemove(path string, base, kept snapshot.Entry) (bool, error) {
	changes, err := m.store.Diff(base.Hash, kept.Hash)
	if err != nil {
		return false, err
	}
	before := len(m.conflicts)
	if base.Mode != kept.Mode {
		m.conflicts = append(m.conflicts, path)
	}
	written := slices.DeleteFunc(changes, func(c snapshot.Change) bool { return c.After.Kind == snapshot.Absent })
	for _, lost := range Files(written) {
		m.conflicts = append(m.conflicts, path+"/"+lost)
	}
	return len(m.conflicts) == before, nil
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
