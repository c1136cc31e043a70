package verify

import (
	"errors"
	"path"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxRounds bounds how often Restore looks again, since a link that it puts back can lead to further new paths.
const maxRounds = 64

// Guard keeps the paths that match some globs as they are in one tree.
type Guard struct {
	Store *snapshot.Store
	Base  snapshot.Hash
	Globs *Globs
	// Exempt are paths, from the root, that no tree has as commands see them: mount points and masked files.
	Exempt []string
}

// Globs are a user's globs, compiled.
type Globs struct {
	given     []string
	root, dir string
	// all matches what any of them does, and withBytecode what Python compiles that to as well.
	all, withBytecode *globs
}

// CompileGlobs takes globs that were given in dir, in the workspace at root.
func CompileGlobs(given []string, root, dir string) *Globs {
	var patterns []string
	for _, glob := range given {
		patterns = append(patterns, anchor(glob, root, dir)...)
	}
	return &Globs{
		given: given, root: root, dir: dir, all: compile(patterns), withBytecode: compile(withBytecode(patterns)),
	}
}

func (g *Guard) matches(tree snapshot.Hash, globs *globs) ([]match, error) {
	return (&walker{store: g.Store, globs: globs, root: g.Globs.root, exempt: g.Exempt}).walk(tree)
}

// Unmatched returns the globs that match nothing in the Base, as a misspelt one does.
func (g *Guard) Unmatched() []string {
	return slices.DeleteFunc(slices.Clone(g.Globs.given), func(glob string) bool {
		found, err := g.matches(g.Base, compile(anchor(glob, g.Globs.root, g.Globs.dir)))
		return len(found) > 0 || err != nil
	})
}

// Covers returns a function that reports whether a glob matches a path from the root, or a directory above it.
func (g *Guard) Covers() func(path string) bool {
	globs := g.Globs.all
	return func(path string) bool { return globs.matches(globs.at(path)) }
}

// Reaches is Covers that also reports a directory in which a glob could match.
func (g *Guard) Reaches() func(path string, isDir bool) bool {
	globs := g.Globs.all
	return func(path string, isDir bool) bool {
		reached := globs.at(path)
		return globs.matches(reached) || isDir && len(reached) > 0
	}
}

// Restore returns a tree with its protected paths as they are in the Base, and with no new ones. That holds for the
// directories above them too, and for the links and the targets by which a matching name leads to a file.
func (g *Guard) Restore(tree snapshot.Hash) (snapshot.Hash, error) {
	changes, err := g.Store.Diff(tree, g.Base)
	if err != nil || len(changes) == 0 {
		return tree, err
	}
	globs := g.Globs.withBytecode
	protected, err := g.matches(g.Base, globs)
	if err != nil {
		return tree, err
	}
	kept := withParents(protected)
	changes = slices.DeleteFunc(changes, func(c snapshot.Change) bool { return !kept[c.Path] })
	for range maxRounds {
		if tree, err = g.Store.Edit(tree, changes); err != nil {
			return tree, err
		}
		if changes, err = g.removeNew(tree, globs); err != nil || len(changes) == 0 {
			return tree, err
		}
	}
	return tree, errors.New("the links to the protected paths are nested too deeply")
}

// RestoreDated is Restore for a tree that is to be copied. What it puts back is newer than all else, so that a build
// does not take an older output for it.
func (g *Guard) RestoreDated(tree snapshot.Hash) (snapshot.Hash, error) {
	restored, err := g.Restore(tree)
	if err != nil || restored == tree || restored == g.Base {
		return restored, err
	}
	changes, diffErr := g.Store.Diff(tree, restored)
	dates := map[string]time.Time{}
	for _, c := range diff.Contents(changes) {
		dates[c.Path] = time.Now()
	}
	times, err := g.Store.EditTimes(g.Store.TimesOf(tree), dates)
	g.Store.SetTimes(restored, times)
	return restored, errors.Join(diffErr, err)
}

// removeNew returns the changes that take back each new match, or else the new link that leads to it.
func (g *Guard) removeNew(tree snapshot.Hash, globs *globs) ([]snapshot.Change, error) {
	found, err := g.matches(tree, globs)
	if err != nil {
		return nil, err
	}
	base, now := g.Store.Finder(g.Base), g.Store.Finder(tree)
	changed := func(path string) bool { return base.Find(path).Shallow() != now.Find(path).Shallow() }
	changes := map[string]snapshot.Change{}
	for _, m := range found {
		way := append(slices.Clip(m.via), m.path)
		if i := slices.IndexFunc(way, changed); i >= 0 {
			changes[way[i]] = snapshot.Change{Path: way[i], After: base.Find(way[i]).Shallow()}
		}
	}
	return snapshot.SortChanges(changes), errors.Join(base.Err(), now.Err())
}

// withParents returns the matches, the links that lead to them, and the directories above both.
func withParents(matches []match) map[string]bool {
	paths := map[string]bool{}
	for _, m := range matches {
		for _, at := range append(slices.Clip(m.via), m.path) {
			for ; at != "." && !paths[at]; at = path.Dir(at) {
				paths[at] = true
			}
		}
	}
	return paths
}
