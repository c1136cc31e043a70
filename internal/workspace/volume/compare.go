package volume

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// readFolder writes the changes from the directory lower to the directory dir. lower is "" where there was none.
func readFolder(archive *tar.Writer, dir, lower, prefix string) error {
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
		exists, err := readEntry(archive, filepath.Join(dir, entry.Name()), old, path.Join(prefix, entry.Name()))
		if err != nil {
			return err
		}
		kept[entry.Name()] = exists
	}
	before, _ := os.ReadDir(lower)
	for _, entry := range before {
		if !kept[entry.Name()] {
			if err := archive.WriteHeader(&tar.Header{Typeflag: typeDeleted, Name: path.Join(prefix, entry.Name())}); err != nil {
				return err
			}
		}
	}
	return nil
}

func readEntry(archive *tar.Writer, file, old, name string) (exists bool, err error) {
	var now, then unix.Stat_t
	if err := unix.Lstat(file, &now); err != nil {
		return false, ignoreGone(err)
	}
	if unix.Lstat(old, &then) != nil || then.Mode&unix.S_IFMT != now.Mode&unix.S_IFMT {
		old, then = "", unix.Stat_t{}
	}
	// An overlay shows an untouched entry as the lower one itself. A change below a directory touches the directory.
	if old != "" && now.Ino == then.Ino && now.Ctim == then.Ctim {
		return true, nil
	}
	header := &tar.Header{Name: name, Mode: int64(now.Mode & 0o7777)}
	switch now.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return false, ignoreGone(err)
		}
		if was, _ := os.Readlink(old); was == header.Linkname {
			return true, nil
		}
		return true, archive.WriteHeader(header)
	case unix.S_IFDIR:
		if header.Typeflag = tar.TypeDir; now.Mode != then.Mode {
			if err := archive.WriteHeader(header); err != nil {
				return true, err
			}
		}
		defer allow(file, &now, 0o500)()
		return true, readFolder(archive, file, old, name)
	case unix.S_IFREG:
		defer allow(file, &now, 0o400)()
		if now.Mode == then.Mode && now.Size == then.Size && sameContent(file, old) {
			return true, nil
		}
		header.Typeflag, header.Size = tar.TypeReg, now.Size
		return sendFile(archive, header, file)
	}
	return false, nil
}

// allow lends the owner the permissions that a command has taken away.
func allow(file string, stat *unix.Stat_t, needed uint32) (restore func()) {
	mode := permissions(stat)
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

func sendFile(archive *tar.Writer, header *tar.Header, name string) (exists bool, err error) {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false, ignoreGone(err)
	}
	defer file.Close()
	if err := archive.WriteHeader(header); err != nil {
		return true, err
	}
	if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
		err = errors.New(header.Name + " shrank while it was read; let the commands that write it end first")
	}
	return true, err
}

// ignoreGone passes over what a command that is still running has removed.
func ignoreGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func permissions(stat *unix.Stat_t) uint32 {
	return uint32(stat.Mode) & 0o7777 //nolint:unconvert // Mode has another type on macOS.
}
