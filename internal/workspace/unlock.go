package workspace

import (
	"io/fs"
	"os"
)

// Unlock lets their owner read the wanted paths that have become unreadable since the first snapshot, and reports
// whether there were any. A snapshot has such a path as it last saw it, and so hides what has been done to it. That
// does not happen in a copy.
func (w *Workspace) Unlock(wanted func(path string, isDir bool) bool) (unlocked bool) {
	if _, isCopy := w.files.(volumeFiles); isCopy {
		return false
	}
	root, err := os.OpenRoot(w.Host.Location.Root)
	if err != nil {
		return false
	}
	defer root.Close()
	defer w.Host.Dir.Writing()()
	for _, path := range w.Host.Dir.lastUnreadable() {
		info, err := root.Lstat(path)
		if err != nil || !wanted(path, info.IsDir()) {
			continue
		}
		needed := fs.FileMode(0o400)
		if info.IsDir() {
			needed = 0o500
		}
		if info.Mode()&needed != needed && root.Chmod(path, info.Mode()|needed) == nil {
			unlocked = true
		}
	}
	return unlocked
}

func (d *Dir) lastUnreadable() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unreadable
}
