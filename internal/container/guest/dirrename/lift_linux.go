package dirrename

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// makeMovable replaces a directory that its overlay cannot rename with an equal one of the upper tree. It leaves
// anything else alone. It deletes no file, and after a failure it puts back those that it has moved.
func makeMovable(dir string) error {
	// The path is not cleaned, since it leads through links.
	parent, name := path.Split(dir)
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || name == "" || name == "." || name == ".." {
		return err
	}
	var system unix.Statfs_t
	if err := unix.Statfs(parent, &system); err != nil || system.Type != unix.OVERLAYFS_SUPER_MAGIC {
		return err
	}
	twin := parent + ".nestbox-" + rand.Text()
	if stuck, err := isStuck(dir, twin); !stuck {
		return err
	}
	if err := move(dir, twin); err != nil {
		return errors.Join(err, move(twin, dir))
	}
	return move(twin, dir)
}

// isStuck tries to rename dir over a directory that is not empty. An overlay's EXDEV comes before the ENOTEMPTY, and
// nothing moves either way.
func isStuck(dir, unused string) (bool, error) {
	if err := os.Mkdir(unused, 0o700); err != nil {
		return false, err
	}
	defer os.Remove(unused)
	if err := os.Mkdir(unused+"/full", 0o700); err != nil {
		return false, err
	}
	defer os.Remove(unused + "/full")
	return errors.Is(unix.Rename(dir, unused), unix.EXDEV), nil
}

// move renames from. A directory that cannot be renamed, or whose new name is taken, goes entry by entry.
func move(from, to string) error {
	refusal := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if refusal == nil {
		return nil
	}
	info, err := os.Lstat(from)
	if err != nil || !info.IsDir() {
		return refusal
	}
	// A directory that is read-only keeps its entries, and its parent.
	restore := func(dir string) error {
		return errors.Join(os.Chmod(dir, info.Mode()), os.Chtimes(dir, time.Time{}, info.ModTime()))
	}
	if err := os.Mkdir(to, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err = errors.Join(os.Chmod(from, info.Mode()|0o700), os.Chmod(to, 0o700)); err == nil {
		err = moveEntries(from, to)
	}
	if err != nil {
		return errors.Join(err, restore(from), restore(to))
	}
	return restore(to)
}

func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := move(from+"/"+entry.Name(), to+"/"+entry.Name()); err != nil {
			return err
		}
	}
	return unix.Rmdir(from)
}
