package gitsync

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

const baseVersion = 1

// Base is all that Import needs to know of a Dir besides its files, in a form for JSON. With it another process can
// import the directory. Import trusts it, so it must be stored where no container writes.
type Base struct {
	Version int  `json:"v"`
	Forked  bool `json:"forked,omitempty"`
	// Refs are as in a Move.
	Refs          map[string]string       `json:"refs"`
	Index         []byte                  `json:"index,omitempty"`
	IndexModified time.Time               `json:"index_modified,omitzero"`
	Boundary      []string                `json:"boundary,omitempty"`
	Seen          map[string]safefs.Stamp `json:"seen"`
}

// Base returns what the directory's changes are counted from. Export, Refresh and Import change it.
func (d *Dir) Base() Base {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Base{
		Version: baseVersion, Forked: d.forked, Refs: maps.Clone(d.base), Index: d.index.data,
		IndexModified: d.index.modified, Boundary: d.boundary, Seen: d.seen,
	}
}

// Stamps stand for the refs, the index and the operation of a Dir. They differ once any of those has been written.
type Stamps map[string]safefs.Stamp

// Stamps returns those of the directory as it is now.
func (d *Dir) Stamps() Stamps { return d.stamps() }

// Changed is Dir.Changed for the directory at path. It needs no repository.
func (b Base) Changed(path string) bool {
	return b.Version != baseVersion || (&Dir{path: path, seen: b.Seen}).changed()
}

// Reopen returns the Dir that another process has left at path, to be imported.
func (r *Repo) Reopen(path string, b Base) (*Dir, error) {
	if b.Version != baseVersion {
		return nil, fmt.Errorf("the record of %s has version %d, and this nestbox reads %d; upgrade nestbox",
			path, b.Version, baseVersion)
	}
	d := &Dir{
		repo: r, path: path, forked: b.Forked, base: state{}, seen: b.Seen,
		index: content{data: b.Index, modified: b.IndexModified},
		// These go into a script.
		boundary: slices.DeleteFunc(slices.Clone(b.Boundary), func(id string) bool { return !r.validID(id) }),
	}
	maps.Copy(d.base, b.Refs)
	return d, nil
}
