package verify

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Stamps tell whether protected files have changed that are too large for a snapshot, and so cannot be put back.
type Stamps map[string]safefs.Stamp

// Stamp returns the Stamps of the protected files at and below some paths of the user's directory. It passes over a
// path that is ignored, unless a glob names it: *.test.js is not about node_modules, which an install may change.
func (g *Guard) Stamp(leftOut []string, ignored func(path string, isDir bool) bool) Stamps {
	globs, stamps := g.Globs.all, Stamps{}
	for _, top := range leftOut {
		reached := globs.at(top)
		named := slices.ContainsFunc(reached, func(at int) bool { return !slices.Contains(globs.start, at) })
		if len(reached) == 0 || !named && ignored(top, true) {
			continue
		}
		// What cannot be read has no stamp, which is a change too.
		_ = filepath.WalkDir(filepath.Join(g.Globs.root, top), func(file string, entry fs.DirEntry, err error) error {
			path := strings.TrimPrefix(file, g.Globs.root+"/")
			if err == nil && !entry.IsDir() && globs.matches(globs.at(path)) {
				stamps[path], _ = safefs.Lstat(file)
			}
			return nil
		})
	}
	return stamps
}

// Changed returns the paths whose stamps differ, in order.
func (s Stamps) Changed(now Stamps) []string {
	all := maps.Clone(s)
	maps.Copy(all, now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return s[path] == now[path] })
}
