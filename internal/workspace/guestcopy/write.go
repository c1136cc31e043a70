package guestcopy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// write applies a stream to the directory root. It tells missed of the Held files that it has not found.
func write(root string, stream *Reader, held holdings, missed io.Writer) error {
	dirs := &unlockedDirs{root: root, modes: map[string]uint32{}, times: map[string]time.Time{}}
	// Every file without a time gets the same one, so that no build tool takes one for newer than another.
	now := time.Now()
	for {
		c, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return dirs.restore()
		} else if err != nil {
			return err
		}
		if err := dirs.unlock(path.Dir(c.Path)); err != nil && (c.Kind == Deleted || c.Kind == Touched) {
			// Its directory has been removed already.
			continue
		} else if err != nil {
			return err
		}
		put := func(content io.Reader) error { return apply(dirs, c, content, now) }
		switch {
		case c.Kind == Held:
			err = putHeld(c, held, put, missed)
		case c.Kind == File && c.Target != "":
			err = held.keep(stream, c.Size, put)
		default:
			err = put(stream)
		}
		if err != nil {
			return err
		}
	}
}

func putHeld(c Change, held holdings, put func(content io.Reader) error, missed io.Writer) error {
	content, err := held.open(c)
	if err != nil {
		_, err = io.WriteString(missed, c.Path+"\x00")
		return err
	}
	defer content.Close()
	return put(content)
}

func apply(dirs *unlockedDirs, c Change, content io.Reader, now time.Time) error {
	target := filepath.Join(dirs.root, c.Path)
	if c.Kind != Touched {
		if err := writeEntry(target, c, content); err != nil {
			return err
		}
		delete(dirs.modes, c.Path)
	}
	if c.Kind == Dir {
		dirs.add(c.Path, c.Mode)
	}
	if c.Kind == Deleted {
		return nil
	}
	if c.Time.IsZero() {
		c.Time = now
	} else if c.Kind == Dir || c.Kind == Touched {
		dirs.times[c.Path] = c.Time
	}
	return setTime(target, c.Time)
}

// setTime does not follow a link. It passes over a path that a running command has removed.
func setTime(target string, t time.Time) error {
	spec := unix.NsecToTimespec(t.UnixNano())
	err := unix.UtimesNanoAt(unix.AT_FDCWD, target, []unix.Timespec{spec, spec}, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil && !safefs.Vanished(err) {
		return fmt.Errorf("cannot set the time of %s: %w", target, err)
	}
	return nil
}

// unlockedDirs are the directories that stay writable until the stream ends, with the modes that they get then.
type unlockedDirs struct {
	root  string
	modes map[string]uint32
	// times are set again at the end, since writing in a directory changes its time.
	times map[string]time.Time
	// order has each directory after its parent.
	order []string
}

func (u *unlockedDirs) add(dir string, mode uint32) {
	u.modes[dir] = mode
	u.order = append(u.order, dir)
}

// unlock gives the owner full access to a directory and its parents.
func (u *unlockedDirs) unlock(dir string) error {
	if _, done := u.modes[dir]; done || dir == "." {
		return nil
	}
	if err := u.unlock(path.Dir(dir)); err != nil {
		return err
	}
	st, err := safefs.Lstat(filepath.Join(u.root, dir))
	if err != nil {
		return err
	}
	if !st.IsDir() {
		return fmt.Errorf("%s is no longer a directory", dir)
	}
	u.add(dir, st.Perm())
	return unix.Chmod(filepath.Join(u.root, dir), st.Perm()|0o700)
}

func (u *unlockedDirs) restore() error {
	for _, dir := range slices.Backward(u.order) {
		if mode, stillDir := u.modes[dir]; stillDir {
			if t, given := u.times[dir]; given {
				if err := setTime(filepath.Join(u.root, dir), t); err != nil {
					return err
				}
			}
			if err := unix.Chmod(filepath.Join(u.root, dir), mode); err != nil {
				return err
			}
			delete(u.modes, dir)
		}
	}
	return nil
}

func writeEntry(target string, c Change, content io.Reader) error {
	if info, err := os.Lstat(target); err == nil && info.IsDir() && c.Kind == Dir {
		return unix.Chmod(target, 0o700)
	} else if err == nil {
		if err := safefs.RemoveAll(target); err != nil {
			return err
		}
	}
	switch c.Kind {
	case Dir:
		return os.Mkdir(target, 0o700)
	case Link:
		return os.Symlink(c.Target, target)
	case File, Held:
		fd, err := unix.Open(target, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		file := os.NewFile(uintptr(fd), target)
		_, err = io.CopyN(file, content, c.Size)
		return errors.Join(err, unix.Fchmod(fd, c.Mode), file.Close())
	}
	return nil
}
