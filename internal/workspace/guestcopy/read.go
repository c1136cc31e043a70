package guestcopy

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// comparer writes the changes between two directories to a stream.
type comparer struct {
	stream *Writer
	// skip holds the paths that count as unchanged.
	skip map[string]bool
	// measure gives each file as Measured, but for the .gitignore files.
	measure bool
	// knownSums and knownSizes are those of Request.Known.
	knownSums  map[string]bool
	knownSizes map[int64]bool
	held       holdings
}

// readDir writes the changes from the directory lower to the directory dir. lower is "" where there was none.
func (cp *comparer) readDir(dir, lower, prefix string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return ignoreGone(err)
	}
	kept := map[string]bool{}
	for _, entry := range entries {
		old := ""
		if lower != "" {
			old = filepath.Join(lower, entry.Name())
		}
		exists, err := cp.readEntry(filepath.Join(dir, entry.Name()), old, path.Join(prefix, entry.Name()))
		if err != nil {
			return err
		}
		kept[entry.Name()] = exists
	}
	before, _ := os.ReadDir(lower)
	for _, entry := range before {
		if !kept[entry.Name()] {
			if err := cp.stream.Add(Change{Kind: Deleted, Path: path.Join(prefix, entry.Name())}, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// readEntry writes the changes from old to file, under the given name. A socket, FIFO or device counts as absent.
func (cp *comparer) readEntry(file, old, name string) (exists bool, err error) {
	now, err := safefs.Lstat(file)
	if err != nil {
		return false, ignoreGone(err)
	}
	if cp.skip[name] {
		return true, nil
	}
	then, err := safefs.Lstat(old)
	if err != nil || then.Mode&unix.S_IFMT != now.Mode&unix.S_IFMT {
		old, then = "", safefs.Stamp{}
	}
	// An overlay shows an untouched entry as the lower one itself. A change below a directory touches the directory.
	if old != "" && now.Inode == then.Inode && now.Ctime == then.Ctime {
		return true, nil
	}
	c := Change{Path: name, Mode: now.Perm(), Time: now.ModTime()}
	switch now.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		c.Kind = Link
		if c.Target, err = os.Readlink(file); err != nil {
			return false, ignoreGone(err)
		}
		if was, _ := os.Readlink(old); was == c.Target {
			return true, cp.addIfTouched(c, then)
		}
		return true, cp.stream.Add(c, nil)
	case unix.S_IFDIR:
		c.Kind = Dir
		if now.Mode != then.Mode {
			err = cp.stream.Add(c, nil)
		} else {
			err = cp.addIfTouched(c, then)
		}
		if err != nil {
			return true, err
		}
		defer unlock(file, now.Perm(), 0o500)()
		return true, cp.readDir(file, old, name)
	case unix.S_IFREG:
		defer unlock(file, now.Perm(), 0o400)()
		if now.Mode == then.Mode && now.Size == then.Size && sameContent(file, old) {
			return true, cp.addIfTouched(c, then)
		}
		c.Kind, c.Size = File, now.Size
		if cp.measure && path.Base(name) != ".gitignore" {
			c.Kind = Measured
			return true, cp.stream.Add(c, nil)
		}
		return cp.sendFile(c, file)
	}
	return false, nil
}

// addIfTouched writes the time of an entry that has not changed otherwise.
func (cp *comparer) addIfTouched(c Change, then safefs.Stamp) error {
	if c.Time.Equal(then.ModTime()) {
		return nil
	}
	return cp.stream.Add(Change{Kind: Touched, Path: c.Path, Time: c.Time}, nil)
}

// unlock gives a file's owner the needed permissions, if a command has taken them away, until restore is called.
func unlock(file string, mode, needed uint32) (restore func()) {
	if mode&needed == needed || unix.Chmod(file, mode|needed) != nil {
		return func() {}
	}
	return func() { _ = unix.Chmod(file, mode) }
}

func sameContent(a, b string) bool {
	var sums [2][]byte
	for i, name := range []string{a, b} {
		file, err := os.Open(name)
		if err != nil {
			return false
		}
		sum := sha256.New()
		_, err = io.Copy(sum, file)
		if errors.Join(err, file.Close()) != nil {
			return false
		}
		sums[i] = sum.Sum(nil)
	}
	return bytes.Equal(sums[0], sums[1])
}

func (cp *comparer) sendFile(c Change, name string) (exists bool, err error) {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false, ignoreGone(err)
	}
	defer file.Close()
	if cp.knownSizes[c.Size] {
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(file, 0, c.Size)); err != nil {
			return true, err
		}
		if name := InStash([sha256.Size]byte(sum.Sum(nil))); cp.knownSums[name] {
			c.Kind, c.Target = Held, name
			return true, cp.stream.Add(c, nil)
		}
	}
	err = cp.held.keep(file, c.Size, func(content io.Reader) error { return cp.stream.Add(c, content) })
	if errors.Is(err, io.EOF) {
		err = errors.New(c.Path + " shrank while it was read; let the commands that write it end first")
	}
	return true, err
}

// ignoreGone drops the error of a file that a running command has removed.
func ignoreGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
