package mask

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
)

// coarsestTick is the longest tick of any file system's clock. A directory that was read within a tick of its last
// change can change again and keep its time.
const coarsestTick = 2 * time.Second

// tree visits every entry below some roots, and later those of the directories that have changed.
type tree struct {
	visit func(path string, kind fs.FileMode) (enter bool)
	// watch is nil where there is none.
	watch   *dirwatch.Watcher
	watched map[dirwatch.ID]*dirNode
	// polled are the directories without a watch, which are checked with stat.
	polled map[*dirNode]bool
}

type dirNode struct {
	path     string
	stamp    safefs.Stamp
	settled  bool
	watchID  dirwatch.ID
	children map[string]*dirNode
	gone     bool
}

func newTree(roots []string, watched bool, visit func(string, fs.FileMode) bool) *tree {
	t := &tree{visit: visit, watched: map[dirwatch.ID]*dirNode{}, polled: map[*dirNode]bool{}}
	if watched {
		t.watch = dirwatch.New()
	}
	for _, root := range roots {
		t.add(root)
	}
	return t
}

// add watches a directory before it reads it, so that no entry slips in between.
func (t *tree) add(path string) *dirNode {
	node := &dirNode{path: path, watchID: t.watch.Add(path)}
	if node.watchID == 0 {
		t.polled[node] = true
	} else {
		t.watched[node.watchID] = node
	}
	t.read(node)
	return node
}

func (t *tree) read(node *dirNode) {
	var entries []fs.DirEntry
	// What cannot be read is gone, and its parent reports that.
	if dir, err := os.OpenFile(node.path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
		if st, err := safefs.Fstat(int(dir.Fd())); err == nil {
			node.stamp, node.settled = st.Content(), time.Since(st.ModTime()) > coarsestTick
		}
		entries, _ = dir.ReadDir(-1)
		_ = dir.Close()
	}
	before := node.children
	node.children = nil
	for _, entry := range entries {
		path := node.path + string(filepath.Separator) + entry.Name()
		if !t.visit(path, entry.Type()) {
			continue
		}
		child := before[entry.Name()]
		if child != nil && t.isSame(child) {
			delete(before, entry.Name())
		} else {
			child = t.add(path)
		}
		if node.children == nil {
			node.children = map[string]*dirNode{}
		}
		node.children[entry.Name()] = child
	}
	for _, child := range before {
		t.forget(child)
	}
}

// isSame asks the watch where there is one: a directory made in the place of a deleted one may get its inode.
func (t *tree) isSame(node *dirNode) bool {
	if node.watchID != 0 {
		return t.watch.Add(node.path) == node.watchID && t.watched[node.watchID] == node
	}
	st, err := safefs.Lstat(node.path)
	return err == nil && st.ID == node.stamp.ID
}

func (t *tree) forget(node *dirNode) {
	node.gone = true
	delete(t.polled, node)
	// A directory that has moved keeps its watch.
	if t.watched[node.watchID] == node {
		delete(t.watched, node.watchID)
	}
	for _, child := range node.children {
		t.forget(child)
	}
}

func (t *tree) refresh() {
	var changed []*dirNode
	ids, complete := t.watch.Listings()
	if !complete {
		changed = slices.Collect(maps.Values(t.watched))
	}
	for id := range ids {
		if node := t.watched[id]; node != nil {
			changed = append(changed, node)
		}
	}
	for node := range t.polled {
		if st, err := safefs.Lstat(node.path); err != nil || st.Content() != node.stamp || !node.settled {
			changed = append(changed, node)
		}
	}
	// Parents come first, and drop the children that have moved.
	slices.SortFunc(changed, func(a, b *dirNode) int { return len(a.path) - len(b.path) })
	for _, node := range changed {
		if !node.gone {
			t.read(node)
		}
	}
}

func (t *tree) close() {
	t.watch.Close()
	clear(t.watched)
}
