package snapshot

import (
	"cmp"
	"path"
	"slices"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Finder looks up many paths in one tree, and reads each listing once. It is not safe for concurrent use.
type Finder struct {
	store    *Store
	tree     Hash
	listings map[string][]Named
	err      error
}

// Finder returns a Finder of a tree.
func (s *Store) Finder(tree Hash) *Finder {
	return &Finder{store: s, tree: tree, listings: map[string][]Named{}}
}

// Find returns the entry at a slash-separated path. It is Absent if there is none, or if a listing cannot be read.
func (f *Finder) Find(p string) Entry {
	if p == "" {
		return Entry{Kind: Dir, Hash: f.tree}
	}
	entries := f.listing(safefs.Parent(p))
	if i, found := slices.BinarySearchFunc(entries, path.Base(p), Named.compareName); found {
		return entries[i].Entry
	}
	return Entry{}
}

func (f *Finder) listing(dir string) []Named {
	entries, read := f.listings[dir]
	if !read {
		var err error
		entries, err = f.store.Tree(f.Find(dir).Listing())
		f.listings[dir], f.err = entries, cmp.Or(f.err, err)
	}
	return entries
}

// Text returns the content of the file at a path, or "" if there is no stored file of at most limit bytes.
func (f *Finder) Text(p string, limit int64) string {
	e := f.Find(p)
	if e.Kind != File || e.Size > limit {
		return ""
	}
	data, err := f.store.Bytes(e.Hash)
	if err != nil {
		return ""
	}
	return string(data)
}

// Err returns the first failure to read a listing.
func (f *Finder) Err() error { return f.err }
