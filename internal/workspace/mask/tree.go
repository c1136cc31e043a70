package mask

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// coarsestClock is the longest tick of a file system's times. A directory that was read within a tick of its last change
// can change again and keep its time.
const coarsestClock = 2 * time.Second

// tree visits every entry below some roots, and later those of the directories that have changed.
type tree struct {
	visit func(path string, kind fs.FileMode) (enter bool)
	// watch is nil where there is none.
	watch   *watch
	watched map[int]*folder
	// polled are the directories without a watch, which are checked with stat.
	polled map[*folder]bool
}

type folder struct {
	path     string
	stamp    stamp
	settled  bool
	watchID  int
	children map[string]*folder
	gone     bool
}

func newTree(roots []string, watched bool, visit func(string, fs.FileMode) bool) *tree {
	t := &tree{visit: visit, watched: map[int]*folder{}, polled: map[*folder]bool{}}
	if watched {
		t.watch = newWatch()
	}
	for _, root := range roots {
		t.add(root)
	}
	return t
}

// add watches a directory before it reads it, so that no entry slips in between.
func (t *tree) add(path string) *folder {
	f := &folder{path: path}
	if t.watch != nil {
		f.watchID = t.watch.add(path)
	}
	if f.watchID == 0 {
		t.polled[f] = true
	} else {
		t.watched[f.watchID] = f
	}
	t.read(f)
	return f
}

func (t *tree) read(f *folder) {
	var entries []fs.DirEntry
	// What cannot be read is gone, and its parent reports that.
	if dir, err := os.OpenFile(f.path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
		if info, err := dir.Stat(); err == nil {
			f.stamp, f.settled = stampOf(info), time.Since(info.ModTime()) > coarsestClock
		}
		entries, _ = dir.ReadDir(-1)
		_ = dir.Close()
	}
	before := f.children
	f.children = nil
	for _, entry := range entries {
		path := f.path + string(filepath.Separator) + entry.Name()
		if !t.visit(path, entry.Type()) {
			continue
		}
		child := before[entry.Name()]
		if child != nil && t.isSame(child) {
			delete(before, entry.Name())
		} else {
			child = t.add(path)
		}
		if f.children == nil {
			f.children = map[string]*folder{}
		}
		f.children[entry.Name()] = child
	}
	for _, child := range before {
		t.forget(child)
	}
}

// isSame asks the watch where there is one: a directory made in the place of a deleted one may get its inode.
func (t *tree) isSame(f *folder) bool {
	if f.watchID != 0 {
		return t.watch.add(f.path) == f.watchID && t.watched[f.watchID] == f
	}
	info, err := os.Lstat(f.path)
	return err == nil && stampOf(info).id == f.stamp.id
}

func (t *tree) forget(f *folder) {
	f.gone = true
	delete(t.polled, f)
	// A directory that has moved keeps its watch.
	if t.watched[f.watchID] == f {
		delete(t.watched, f.watchID)
	}
	for _, child := range f.children {
		t.forget(child)
	}
}

func (t *tree) refresh() {
	var changed []*folder
	if t.watch != nil {
		ids, lost := t.watch.changed()
		if lost {
			changed = slices.Collect(maps.Values(t.watched))
		} else {
			for id := range ids {
				if f := t.watched[id]; f != nil {
					changed = append(changed, f)
				}
			}
		}
	}
	for f := range t.polled {
		if info, err := os.Lstat(f.path); err != nil || stampOf(info) != f.stamp || !f.settled {
			changed = append(changed, f)
		}
	}
	// Parents come first, and drop the children that have moved.
	slices.SortFunc(changed, func(a, b *folder) int { return len(a.path) - len(b.path) })
	for _, f := range changed {
		if !f.gone {
			t.read(f)
		}
	}
}

func (t *tree) close() {
	if t.watch != nil {
		t.watch.close()
		t.watch = nil
	}
}
