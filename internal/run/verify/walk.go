package verify

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxLinks is how many links Linux follows in one path, and maxTarget the length of the longest.
const maxLinks, maxTarget = 40, 4096

// match is a path of a tree that a command reaches by a name which matches a glob.
type match struct {
	path string
	// via are the links on the way, if that name is not the path itself.
	via []string
}

// walker finds the matches in one tree.
type walker struct {
	store *snapshot.Store
	globs *globs
	// root is where containers have the tree.
	root   string
	exempt []string

	finder *snapshot.Finder
	// seen holds, for each directory, the places in the globs with which the walk has entered it.
	seen map[string]state
	// links wait until the walk has seen all that needs none.
	links   []place
	matches []match
	err     error
}

// place is a path together with how the walk has come there.
type place struct {
	match
	state state
}

func (w *walker) walk(tree snapshot.Hash) ([]match, error) {
	w.finder, w.seen = w.store.Finder(tree), map[string]state{}
	w.visit(place{state: w.globs.start}, w.finder.Find(""))
	for i := 0; i < len(w.links); i++ {
		link := w.links[i]
		target, via, inside := w.resolve(link.path)
		// A protected link to a directory above it, as in a fixture that uses its own project, would protect all work.
		above := target == "" || locate.Within(link.path, target)
		if inside && (!above || !w.globs.matches(link.state)) {
			w.visit(place{match{target, slices.Concat(link.via, via)}, link.state}, w.finder.Find(target))
		}
	}
	return w.matches, cmp.Or(w.err, w.finder.Err())
}

func (w *walker) descend(dir place, listing snapshot.Hash) {
	entries, err := w.store.Tree(listing)
	w.err = cmp.Or(w.err, err)
	for _, e := range entries {
		if next := w.globs.next(dir.state, e.Name); len(next) > 0 {
			w.visit(place{match{path.Join(dir.path, e.Name), dir.via}, next}, e.Entry)
		}
	}
}

func (w *walker) visit(at place, entry snapshot.Entry) {
	if entry.Kind == snapshot.Absent || slices.Contains(w.exempt, at.path) {
		return
	}
	if at.path != "" && w.globs.matches(at.state) {
		w.matches = append(w.matches, at.match)
	}
	switch entry.Kind {
	case snapshot.Link:
		w.links = append(w.links, at)
	case snapshot.Dir:
		seen := w.seen[at.path]
		at.state = slices.DeleteFunc(slices.Clone(at.state), func(i int) bool { return slices.Contains(seen, i) })
		if len(at.state) > 0 {
			w.seen[at.path] = append(seen, at.state...)
			w.descend(at, entry.Hash)
		}
	}
}

// resolve returns the path without links that a link leads to, and the links on the way, itself first.
func (w *walker) resolve(link string) (target string, via []string, inside bool) {
	at, rest := path.Join(w.root, path.Dir(link)), []string{path.Base(link)}
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		rel, below := strings.CutPrefix(next, w.root+"/")
		var entry snapshot.Entry
		if below {
			entry = w.finder.Find(rel)
		}
		if entry.Kind != snapshot.Link {
			at = next
			continue
		}
		if via = append(via, rel); len(via) > maxLinks || entry.Size > maxTarget {
			return "", nil, false
		}
		text, err := w.store.Bytes(entry.Hash)
		w.err = cmp.Or(w.err, err)
		if path.IsAbs(string(text)) {
			at = "/"
		}
		rest = append(strings.Split(string(text), "/"), rest...)
	}
	return strings.TrimPrefix(strings.TrimPrefix(at, w.root), "/"), via, locate.Within(at, w.root)
}
