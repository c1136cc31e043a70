package gitsync

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSmallFile = 1 << 20
	maxLargeFile = 512 << 20
	maxFiles     = 500_000
	maxDepth     = 64
)

// openBelow opens a file or directory below dir. It follows no link on the way and does not wait for a FIFO.
func openBelow(dir, name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	fd, err := unix.Open(dir, flags|unix.O_DIRECTORY, 0)
	for part := range strings.SplitSeq(name, "/") {
		if err != nil {
			break
		}
		parent := fd
		fd, err = unix.Openat(parent, part, flags, 0)
		_ = unix.Close(parent)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: filepath.Join(dir, name), Err: err}
	}
	return os.NewFile(uintptr(fd), filepath.Join(dir, name)), nil
}

// content is a regular file, read whole.
type content struct {
	data []byte
	// modified matters for an index: git rereads the files that are no older than it.
	modified time.Time
}

func readContent(dir, name string, limit int64) (content, error) {
	file, err := openBelow(dir, name)
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return content{}, fmt.Errorf("%q is not a regular file of at most %d bytes", file.Name(), limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return content{data, info.ModTime()}, err
}

func readFile(dir, name string, limit int64) ([]byte, error) {
	c, err := readContent(dir, name, limit)
	return c.data, err
}

// ifThere drops the error of a file that does not exist.
func ifThere(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func statBelow(dir, name string) (stat unix.Stat_t, err error) {
	parent, err := openBelow(dir, path.Dir(name))
	if err != nil {
		return stat, err
	}
	defer parent.Close()
	err = unix.Fstatat(int(parent.Fd()), path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

func exists(dir, name string) bool {
	_, err := statBelow(dir, name)
	return err == nil
}

func isFolder(dir, name string) bool {
	stat, err := statBelow(dir, name)
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// walk visits the directories and regular files below dir/start, in no order and up to a bound. visit may return
// fs.SkipDir for a directory. What vanishes meanwhile is left out.
func walk(dir, start string, visit func(name string, stat *unix.Stat_t) error) error {
	left := maxFiles
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		stats, err := list(dir, queue[0], left+1)
		if ifThere(err) != nil {
			return err
		}
		if left -= len(stats); left < 0 || strings.Count(queue[0], "/") > maxDepth {
			return fmt.Errorf("%s holds too many files or directories", dir)
		}
		for name, stat := range stats {
			kind := stat.Mode & unix.S_IFMT
			if kind != unix.S_IFDIR && kind != unix.S_IFREG {
				continue
			}
			switch err := visit(name, stat); {
			case errors.Is(err, fs.SkipDir):
			case ifThere(err) != nil:
				return err
			case kind == unix.S_IFDIR:
				queue = append(queue, name)
			}
		}
	}
	return nil
}

func list(dir, name string, limit int) (map[string]*unix.Stat_t, error) {
	folder, err := openBelow(dir, name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	stats := make(map[string]*unix.Stat_t, len(names))
	for _, entry := range names {
		var stat unix.Stat_t
		if err := unix.Fstatat(int(folder.Fd()), entry, &stat, unix.AT_SYMLINK_NOFOLLOW); ifThere(err) != nil {
			return nil, err
		}
		stats[path.Join(name, entry)] = &stat
	}
	return stats, nil
}

// writer makes new files for an account, in a directory that no command is using. It stops at its first error.
type writer struct {
	root  *os.Root
	owner account
	made  map[string]bool
	err   error
}

func newWriter(dir string, owner account) *writer {
	w := &writer{owner: owner, made: map[string]bool{".": true}}
	w.root, w.err = os.OpenRoot(dir)
	w.give(".")
	return w
}

func (w *writer) give(name string) {
	if w.err == nil && w.owner.other() {
		w.err = w.root.Lchown(name, w.owner.uid, w.owner.gid)
	}
}

func (w *writer) folder(name string) {
	if w.made[name] {
		return
	}
	if w.folder(path.Dir(name)); w.err != nil {
		return
	}
	if err := w.root.Mkdir(name, 0o755); !errors.Is(err, fs.ErrExist) {
		w.err = err
	}
	w.give(name)
	w.made[name] = true
}

func (w *writer) text(name, text string) { w.file(name, content{data: []byte(text)}) }

func (w *writer) file(name string, c content) {
	if w.folder(path.Dir(name)); w.err != nil {
		return
	}
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if w.err = err; err != nil {
		return
	}
	_, err = file.Write(c.data)
	if w.err = errors.Join(err, file.Close()); w.err == nil && !c.modified.IsZero() {
		w.err = w.root.Chtimes(name, c.modified, c.modified)
	}
	w.give(name)
}

func (w *writer) close() error {
	if w.root == nil {
		return w.err
	}
	return errors.Join(w.err, w.root.Close())
}

// Remove removes a lent directory, also where a command has made directories unwritable. No command may be using it.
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

// unlock opens a directory and those below it to their owner. What it cannot open, the removal reports.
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
