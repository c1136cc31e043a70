package safefs

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is os.RemoveAll that also removes directories which their owner has made unwritable. Nothing else may be
// changing the path meanwhile.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(path))
	return os.RemoveAll(path)
}

// unlock gives the owner full access to a directory and those below it. It ignores errors, which the removal reports.
func unlock(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() || parent.Chmod(name, 0o700) != nil {
		return
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(root, entry.Name())
		}
	}
}
