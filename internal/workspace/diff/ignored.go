package diff

import (
	"slices"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Ignored reports whether a path is ignored.
type Ignored func(path string, isDir bool) bool

// IgnoredIn returns what the rules ignore, together with the caches that tools have made since the rules were read. A
// cache is a new directory whose own .gitignore ignores all of it, in each of the trees that has the directory. So no
// side of a merge can have the other's files ignored. The function is not safe for concurrent use.
func IgnoredIn(s *snapshot.Store, rules *ignore.Rules, trees ...snapshot.Hash) Ignored {
	var finders []*snapshot.Finder
	for _, tree := range trees {
		finders = append(finders, s.Finder(tree))
	}
	caches := map[string]bool{}
	isCache := func(dir string) bool {
		cache, known := caches[dir]
		if !known {
			cache = rules.IsNew(dir) && ignoresItself(finders, dir)
			caches[dir] = cache
		}
		return cache
	}
	return func(path string, isDir bool) bool {
		return rules.Ignored(path, isDir) || above(path, isCache) || isDir && isCache(path)
	}
}

func ignoresItself(trees []*snapshot.Finder, dir string) bool {
	found := false
	for _, tree := range trees {
		if tree.Find(dir).Kind != snapshot.Dir {
			continue
		}
		if !ignore.IgnoresAll(tree.Text(dir+"/.gitignore", ignore.MaxFile)) {
			return false
		}
		found = true
	}
	return found
}

// Covers reports whether all that a change removes and all that it writes is ignored.
func (ignored Ignored) Covers(c snapshot.Change) bool {
	covers := func(e snapshot.Entry) bool {
		return e.Kind == snapshot.Absent || ignored(c.Path, e.Kind == snapshot.Dir)
	}
	return covers(c.Before) && covers(c.After)
}

// Others returns the changes that are not ignored.
func (ignored Ignored) Others(changes []snapshot.Change) []snapshot.Change {
	return slices.DeleteFunc(slices.Clone(changes), ignored.Covers)
}

// Contents returns the changes that write a file or a link.
func Contents(changes []snapshot.Change) []snapshot.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c snapshot.Change) bool {
		return c.After.Kind != snapshot.File && c.After.Kind != snapshot.Link
	})
}

// Folded sums up the ignored files that a patch leaves out.
type Folded struct {
	Count int
	// Places holds the topmost ignored paths. That of a directory ends in a slash.
	Places []string
}

func (f Folded) String() string {
	places := make([]string, len(f.Places))
	for i, place := range f.Places {
		places[i] = showPath(place)
	}
	return plural(f.Count, "ignored file") + " changed: " + truncate.List(places)
}

// Fold takes the ignored files out of changes. With keepExecuted it leaves those that a tool on the host would run.
func Fold(changes []snapshot.Change, ignored Ignored, keepExecuted bool) (rest []snapshot.Change, folded Folded) {
	hidden, shown := map[string]bool{}, map[string]bool{}
	for _, c := range counted(changes) {
		if !ignored.Covers(c) || keepExecuted && c.After.Kind != snapshot.Absent && executed(c) != "" {
			above(c.Path+"/", func(p string) bool { shown[p] = true; return false })
			continue
		}
		place := c.Path
		above(c.Path, func(dir string) bool {
			if ignored(dir, true) {
				place = dir + "/"
			}
			return place != c.Path
		})
		if !hidden[place] {
			hidden[place], folded.Places = true, append(folded.Places, place)
		}
		folded.Count++
	}
	for _, c := range changes {
		if shown[c.Path] {
			rest = append(rest, c)
		}
	}
	return rest, folded
}
