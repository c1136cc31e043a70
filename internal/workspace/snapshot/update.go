package snapshot

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
)

// Every Update looks at some files whose writes the watcher may not report.
const (
	// recentFiles is how many of those that changed last. A database that a program has mapped is usually among them.
	recentFiles = 64
	// linkedFiles is how many of those with other hard links. The ones nearest the top come first, because package
	// managers make thousands of links in deep directories.
	linkedFiles = 256
)

// errWalk says that only a walk can tell what has changed.
var errWalk = errors.New("the watcher does not account for every change")

// watched is what Update needs to know of the last snapshot.
type watched struct {
	// dirs holds the path of every directory.
	dirs map[dirwatch.ID]string
	// recent are the files to look at even if the watcher does not name them, and so are linked, which are paths.
	recent []*node
	linked []string
	// prunes is the store's count.
	prunes int64
}

// Update is Take at a cost that depends on what has changed, and not on the directory's size. It looks only at the
// files that ScanOptions.Watcher names, and is a Take wherever that may not be all: walked then is set. What a watcher
// misses, as package dirwatch describes, may be found only by the next Take.
func (sc *Scanner) Update(ctx context.Context) (tree Hash, unreadable []string, walked bool, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	u, err := sc.revisit()
	if err != nil {
		// If the failure lasts, the walk meets it too.
		tree, unreadable, err = sc.take(ctx)
		return tree, unreadable, true, err
	}
	for _, n := range u.replaced {
		if n.covered {
			sc.covered -= n.Size
		}
	}
	if unreadable, err = sc.record(ctx, u.top, u.found); err != nil {
		return Hash{}, nil, false, err
	}
	sc.cache.replace(u.replaced, u.found)
	if len(unreadable) == 0 {
		u.watched.recent = mostRecent(append(u.same, u.found...))
		sc.watched = u.watched
	}
	return u.top.Hash, unreadable, false, nil
}

// watchedIn returns nil unless every directory of a walk has a watch of its own.
func (sc *Scanner) watchedIn(top *node, files []*node) *watched {
	w := &watched{dirs: map[dirwatch.ID]string{}, prunes: sc.cache.prunes}
	var add func(dir *node) bool
	add = func(dir *node) bool {
		if _, twice := w.dirs[dir.watch]; twice || dir.watch == 0 {
			return false
		}
		w.dirs[dir.watch] = dir.path()
		return !slices.ContainsFunc(dir.children, func(n *node) bool { return n.Kind == Dir && !add(n) })
	}
	if !add(top) {
		return nil
	}
	w.recent, w.linked = mostRecent(files), linkedNearest(top)
	return w
}

// linkedNearest returns the paths of at most linkedFiles files that have other names.
func linkedNearest(top *node) (paths []string) {
	for dirs := []*node{top}; len(dirs) > 0; dirs = dirs[1:] {
		for _, n := range dirs[0].children {
			switch {
			case len(paths) == linkedFiles:
				return paths
			case n.Kind == Dir:
				dirs = append(dirs, n)
			case n.Kind == File && n.linked:
				paths = append(paths, n.path())
			}
		}
	}
	return paths
}

// mostRecent returns the files that changed last, and all that were read too soon after a change to trust their stamps.
func mostRecent(files []*node) []*node {
	var unsettled []*node
	newest := make([]*node, 0, recentFiles+1)
	for _, n := range files {
		switch {
		case n.Kind == Absent:
		case n.covered && !n.settled:
			unsettled = append(unsettled, n)
		case len(newest) < recentFiles || n.key.Ctime > newest[recentFiles-1].key.Ctime:
			i, _ := slices.BinarySearchFunc(newest, n, func(a, b *node) int {
				return cmp.Compare(b.key.Ctime, a.key.Ctime)
			})
			newest = slices.Insert(newest, i, n)
			newest = newest[:min(len(newest), recentFiles)]
		}
	}
	return append(newest, unsettled...)
}

// route leads from a directory to the files to look at.
type route struct {
	// names are as dirwatch.Watcher.Files gives them.
	names map[string]bool
	below map[string]*route
}

func newRoute() *route { return &route{map[string]bool{}, map[string]*route{}} }

func (r *route) to(dir string) *route {
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		if r.below[name] == nil {
			r.below[name] = newRoute()
		}
		r = r.below[name]
	}
	return r
}

// update stands in for a walk. Its top shares with the previous snapshot's every node that has not changed.
type update struct {
	scanner *Scanner
	watched *watched
	top     *node
	// found are the new nodes of files, replaced the old ones that are gone, and same the others that were looked at.
	found, replaced, same []*node
}

// revisit looks at the files that may have changed since the last snapshot.
func (sc *Scanner) revisit() (*update, error) {
	u := &update{scanner: sc, watched: sc.watched}
	if u.watched == nil {
		return nil, errWalk
	}
	// The events are given only once, so a walk has to follow an Update that fails.
	sc.watched = nil
	changed, complete := sc.watcher.Files()
	if !complete || u.watched.prunes != sc.store.prunes.Load() {
		return nil, errWalk
	}
	start := newRoute()
	for _, n := range u.watched.recent {
		start.to(safefs.Parent(n.path())).names[n.Name] = false
	}
	for _, linked := range u.watched.linked {
		start.to(safefs.Parent(linked)).names[path.Base(linked)] = false
	}
	for id, names := range changed {
		dir, known := u.watched.dirs[id]
		if !known {
			// A directory that snapshots skip may hold a hard link to a file that they cover.
			return nil, errWalk
		}
		to := start.to(dir)
		for name, present := range names {
			to.names[name] = present
		}
	}
	root, err := sc.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	u.top, err = u.dir(int(root.Fd()), sc.previous, start, "")
	return u, err
}

// dir returns a directory as it is now, which is old itself if nothing has changed.
func (u *update) dir(fd int, old *node, r *route, prefix string) (*node, error) {
	st, err := safefs.Fstat(fd)
	if err != nil || st.ID != old.key.ID || st.Mode != old.key.Mode || isTemp(old.Name) {
		return nil, errWalk
	}
	// A nil node is an entry that is gone.
	changed, relist := map[string]*node{}, st != old.key.Stamp
	for name, present := range r.names {
		before := old.child(name)
		n, err := u.file(fd, old, name, present, u.scanner.skip[prefix][name])
		if err != nil {
			return nil, err
		} else if n != before {
			changed[name], relist = n, relist || before == nil
		}
	}
	for name, below := range r.below {
		before := old.child(name)
		if before == nil || before.Kind != Dir {
			return nil, errWalk
		}
		inner, err := safefs.OpenDirAt(fd, name)
		if err != nil {
			return nil, err
		}
		n, err := u.dir(inner, before, below, prefix+name+"/")
		if err := errors.Join(err, unix.Close(inner)); err != nil {
			return nil, err
		} else if n != before {
			changed[name] = n
		}
	}
	if len(changed) == 0 && !relist {
		return old, nil
	}
	now := old.with(changed)
	now.key.Stamp = st
	if relist {
		return now, u.checkNames(fd, now, prefix)
	}
	return now, nil
}

// file returns an entry of dir as it is now: its old node, a new one, or nil.
func (u *update) file(fd int, dir *node, name string, present, skipped bool) (*node, error) {
	old := dir.child(name)
	st, linked, err := safefs.StatLinkedAt(fd, name)
	switch gone := safefs.Vanished(err); {
	case gone && present, err != nil && !gone, st.IsDir(), old != nil && old.Kind == Dir:
		return nil, errWalk
	case old != nil && old.key.Stamp == st && old.settled:
		u.same = append(u.same, old)
		return old, nil
	case (linked || old != nil && old.linked) && (old == nil || old.key.Stamp != st):
		// The file has changed under its other names too.
		return nil, errWalk
	case skipped:
		return old, nil
	}
	if old != nil {
		u.replaced = append(u.replaced, old)
	}
	if err != nil {
		return nil, nil //nolint:nilerr // It is gone.
	}
	n := &node{Named: Named{Name: name}, parent: dir}
	n.describe(st, linked)
	if n.Kind != Absent {
		u.found = append(u.found, n)
	}
	return n, nil
}

// with returns a directory that has some other entries. It becomes the parent of those that it shares with n.
func (n *node) with(changed map[string]*node) *node {
	dir := *n
	dir.children = make([]*node, 0, len(n.children)+len(changed))
	for _, c := range n.children {
		if _, differs := changed[c.Name]; !differs {
			dir.children = append(dir.children, c)
		}
	}
	for _, c := range changed {
		if c != nil {
			dir.children = append(dir.children, c)
		}
	}
	slices.SortFunc(dir.children, func(a, b *node) int { return a.compareName(b.Name) })
	for _, c := range dir.children {
		c.parent = &dir
	}
	return &dir
}

// checkNames compares a directory's entries with its listing. Where case does not matter, an event has a name as the
// program spelled it.
func (u *update) checkNames(fd int, dir *node, prefix string) error {
	own, err := safefs.OpenDirAt(fd, ".")
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(own), dir.Name)
	defer file.Close()
	names, err := u.scanner.namesIn(file, prefix)
	// The first snapshot has a node for what it has left out.
	skipped := u.scanner.skip[prefix]
	children := slices.DeleteFunc(slices.Clone(dir.children), func(n *node) bool { return skipped[n.Name] })
	if err != nil || !slices.EqualFunc(children, names, func(n *node, name string) bool { return n.Name == name }) {
		return errWalk
	}
	return nil
}
