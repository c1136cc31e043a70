package dirrename

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Paths are never cleaned here, since they lead through links.

// lifting is held for each lift, and moving while a directory's entries are in two places.
var lifting, moving sync.Mutex

var stopped sync.Once

// Stop returns when no directory is half rebuilt. None is rebuilt after it.
func Stop() { stopped.Do(moving.Lock) }

// movesDirInOverlay reports whether a rename is that of a directory, to a place on the same overlay.
func movesDirInOverlay(from, to string) bool {
	_, name := path.Split(from)
	target, _ := path.Split(to)
	var source, parent unix.Stat_t
	var system unix.Statfs_t
	return name != "" && name != "." && name != ".." &&
		unix.Lstat(from, &source) == nil && source.Mode&unix.S_IFMT == unix.S_IFDIR &&
		unix.Stat(target, &parent) == nil && parent.Dev == source.Dev &&
		unix.Statfs(from, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC
}

// lift replaces a directory that its overlay cannot rename with an equal one of the upper tree. It deletes no file, and
// after a failure it puts back those that it has moved. It gives up once wanted fails.
func lift(dir string, wanted func() error) error {
	lifting.Lock()
	defer lifting.Unlock()
	parent, name := path.Split(dir)
	// The caller's links in /proc go when it is killed.
	held, err := os.Open(parent)
	if err != nil {
		return err
	}
	defer held.Close()
	parent = fmt.Sprintf("/proc/self/fd/%d/", held.Fd())
	dir, twin := parent+name, parent+".nestbox-"+rand.Text()
	if stuck, err := isStuck(dir, twin); !stuck {
		return err
	}
	if err := copyUp(dir, wanted); err != nil {
		return err
	}
	moving.Lock()
	defer moving.Unlock()
	if err := move(dir, twin); err != nil {
		return errors.Join(err, move(twin, dir))
	}
	return move(twin, dir)
}

// copyUp is the slow part of a lift, and changes nothing that a command sees. To set a file's time copies the file.
func copyUp(dir string, wanted func() error) error {
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return cmp.Or(err, wanted())
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return cmp.Or(os.Chtimes(file, time.Time{}, info.ModTime()), wanted())
	})
}

// isStuck tries to rename dir over a directory that is not empty. An overlay's EXDEV comes before the ENOTEMPTY, and
// nothing moves either way.
func isStuck(dir, unused string) (bool, error) {
	moving.Lock()
	defer moving.Unlock()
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
		owner := info.Sys().(*syscall.Stat_t)
		return errors.Join(os.Lchown(dir, int(owner.Uid), int(owner.Gid)),
			os.Chmod(dir, info.Mode()), os.Chtimes(dir, time.Time{}, info.ModTime()))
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
