package mask

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// fileID identifies a file for as long as it exists or is open.
type fileID struct{ device, inode uint64 }

// stamp changes when a file is written or replaced.
type stamp struct {
	id            fileID
	size, changed int64
}

func stampOf(info fs.FileInfo) stamp {
	s := stamp{size: info.Size(), changed: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		s.id = fileID{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // Dev has another type on macOS.
	}
	return s
}

func idOf(stat *unix.Stat_t) fileID {
	return fileID{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // Dev has another type on macOS.
}

// held is a masked file. It is kept open, so that its inode is not given to another and the kernel can say where it is.
type held struct {
	Mask
	id fileID
	// fd is -1 where the system cannot open such a file. Then it is known by its path.
	fd int
}

var (
	errDeleted = errors.New("it was deleted")
	errMoving  = errors.New("it keeps moving")
)

func newHeld(path, content string) (*held, error) {
	var stat unix.Stat_t
	fd, err := openPath(path)
	if err == nil {
		err = unix.Fstat(fd, &stat)
	} else {
		fd, err = -1, unix.Lstat(path, &stat)
	}
	h := &held{id: idOf(&stat), fd: fd}
	h.Mask = Mask{Path: path, Inode: stat.Ino, IsDir: stat.Mode&unix.S_IFMT == unix.S_IFDIR, Content: content}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *held) close() {
	if h.fd >= 0 {
		_ = unix.Close(h.fd)
	}
}

// locate returns where the file is now. A running command may be renaming its directories, so the answer counts only
// if the file is found in the very directory that is reported.
func (h *held) locate() (Mask, error) {
	var err error
	for range 100 {
		if h.fd >= 0 {
			if h.Path, err = pathOf(h.fd, h.Path); err != nil {
				return Mask{}, err
			}
		}
		if !utf8.ValidString(h.Path) {
			return Mask{}, errors.New("the engine cannot mount over a path that is not UTF-8")
		}
		if h.Parent, err = h.parent(); err == nil {
			return h.Mask, nil
		} else if h.fd < 0 {
			return Mask{}, errDeleted
		}
	}
	return Mask{}, err
}

func (h *held) parent() (uint64, error) {
	folder, err := openPath(filepath.Dir(h.Path))
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(folder) }()
	var parent, file unix.Stat_t
	if err := errors.Join(unix.Fstat(folder, &parent), unix.Fstatat(folder, filepath.Base(h.Path), &file, unix.AT_SYMLINK_NOFOLLOW)); err != nil {
		return 0, err
	}
	if idOf(&file) != h.id {
		return 0, errMoving
	}
	return parent.Ino, nil
}
