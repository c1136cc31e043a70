package gitsync

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Remove removes an exported git directory, even where a command has made directories unwritable. No command may be
// using it.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(dir))
	return os.RemoveAll(dir)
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
