package mask

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
)

// coarsestTick is the longest tick of any file system's clock. A directory that was read within a tick of its last
// change can change again and keep its time.
const coarsestTick = 2 * time.Second

// listBatch is how many directories are listed at once.
const listBatch = 256

// tree visits every entry below some roots, and later those of the directories that have changed.
type tree struct {
	visit func(path string, kind fs.FileMode) (enter bool)
	// watch is not open where there is none.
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
	t := &tree{
		visit: visit, watch: new(dirwatch.Watcher), watched: map[dirwatch.ID]*dirNode{}, polled: map[*dirNode]bool{},
	}
	if watched {
		t.watch.Open()
	}
	var nodes []*dirNode
	for _, root := range roots {
		nodes = append(nodes, &dirNode{path: root})
	}
	t.add(nodes)
	return t
}

// add visits all that is in new directories. They are listed on all cores, and visited in a fixed order.
func (t *tree) add(nodes []*dirNode) {
	for len(nodes) > 0 {
		batch := nodes[:min(len(nodes), listBatch)]
		nodes = nodes[len(batch):]
		listings := make([][]fs.DirEntry, len(batch))
		var next atomic.Int64
		var listing sync.WaitGroup
		for range min(len(batch), runtime.GOMAXPROCS(0)) {
			listing.Go(func() {
				for i := int(next.Add(1)) - 1; i < len(batch); i = int(next.Add(1)) - 1 {
					// The watch comes before the listing, so that no entry slips in between.
					batch[i].watchID = t.watch.Add(batch[i].path)
					listings[i] = batch[i].list()
				}
			})
		}
		listing.Wait()
		for i, node := range batch {
			if node.watchID == 0 {
				t.polled[node] = true
			} else {
				t.watched[node.watchID] = node
			}
			nodes = append(nodes, t.visitEntries(node, listings[i])...)
		}
	}
}

// list returns nothing for a directory that cannot be read. That is gone, and its parent reports it.
func (node *dirNode) list() []fs.DirEntry {
	dir, err := os.OpenFile(node.path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	if st, err := safefs.Fstat(int(dir.Fd())); err == nil {
		node.stamp, node.settled = st.Content(), time.Since(st.ModTime()) > coarsestTick
	}
	entries, _ := dir.ReadDir(-1)
	return entries
}

// visitEntries returns the subdirectories that are new.
func (t *tree) visitEntries(node *dirNode, entries []fs.DirEntry) (added []*dirNode) {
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
			child = &dirNode{path: path}
			added = append(added, child)
		}
		if node.children == nil {
			node.children = map[string]*dirNode{}
		}
		node.children[entry.Name()] = child
	}
	for _, child := range before {
		t.forget(child)
	}
	return added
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
		if node.watchID != 0 {
			delete(t.polled, node)
		}
	}
	// Parents come first, and drop the children that have moved.
	slices.SortFunc(changed, func(a, b *dirNode) int { return len(a.path) - len(b.path) })
	for _, node := range changed {
		if !node.gone {
			t.add(t.visitEntries(node, node.list()))
		}
	}
}

// startWatching gives a watch to the directories that have been polled so far. The next refresh polls them once more,
// for what has changed before.
func (t *tree) startWatching() {
	if !t.watch.Open() {
		return
	}
	for node := range t.polled {
		node.watchID = t.watch.Add(node.path)
		if node.watchID != 0 {
			t.watched[node.watchID] = node
		}
	}
}

func (t *tree) close() {
	t.watch.Close()
	clear(t.watched)
}
