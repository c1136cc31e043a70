package safefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// openBelow opens one name at a time. It fails if dir, or anything on the way from dir, is a link.
func openBelow(dir, name string) (*os.File, error) {
	fd, err := OpenDirAt(unix.AT_FDCWD, dir)
	for part := range strings.SplitSeq(name, "/") {
		if err != nil {
			break
		}
		parent := fd
		if part == ".." {
			err = fs.ErrInvalid
		} else {
			fd, err = openAt(parent, part, 0)
		}
		_ = unix.Close(parent)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: filepath.Join(dir, name), Err: err}
	}
	return os.NewFile(uintptr(fd), filepath.Join(dir, name)), nil
}

// OpenBelow opens a regular file below dir, for reading.
func OpenBelow(dir, name string) (*os.File, error) {
	file, err := openBelow(dir, name)
	if err != nil {
		return nil, err
	}
	if st, err := Fstat(int(file.Fd())); err != nil || !st.IsRegular() {
		return nil, errors.Join(fmt.Errorf("%q is not a regular file", file.Name()), file.Close())
	}
	return file, nil
}

// ReadBelow reads a whole regular file below dir, and returns it with its stamp. A file over limit is an error.
func ReadBelow(dir, name string, limit int64) ([]byte, Stamp, error) {
	file, err := openBelow(dir, name)
	if err != nil {
		return nil, Stamp{}, err
	}
	defer file.Close()
	st, err := Fstat(int(file.Fd()))
	if err != nil || !st.IsRegular() || st.Size > limit {
		return nil, Stamp{}, fmt.Errorf("%q is not a regular file of at most %d bytes", file.Name(), limit)
	}
	data := make([]byte, st.Size)
	_, err = io.ReadFull(file, data)
	return data, st, err
}

// StatBelow returns the stamp of an entry below dir. For a link, it is that of the link itself.
func StatBelow(dir, name string) (Stamp, error) {
	if path.Base(name) == ".." {
		return Stamp{}, fs.ErrInvalid
	}
	parent, err := openBelow(dir, path.Dir(name))
	if err != nil {
		return Stamp{}, err
	}
	defer parent.Close()
	return StatAt(int(parent.Fd()), path.Base(name))
}

// ListBelow returns the stamps of at most limit entries of a directory below dir, by their paths from dir. It leaves
// out an entry that is removed meanwhile.
func ListBelow(dir, name string, limit int) (map[string]Stamp, error) {
	file, err := openBelow(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	stamps := make(map[string]Stamp, len(names))
	for _, entry := range names {
		st, err := StatAt(int(file.Fd()), entry)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		stamps[path.Join(name, entry)] = st
	}
	return stamps, nil
}
