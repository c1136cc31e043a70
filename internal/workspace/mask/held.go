package mask

import (
	"errors"
	"path/filepath"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// heldFile is a masked file. It is kept open, so that its inode is not reused and the kernel can say where it is.
type heldFile struct {
	Mask
	id safefs.ID
	// fd is -1 where the system cannot open such a file. Then it is known by its path.
	fd int
}

var (
	errDeleted = errors.New("it was deleted")
	errMoving  = errors.New("it keeps moving")
)

func holdFile(path, content string) (*heldFile, error) {
	var st safefs.Stamp
	fd, err := openPath(path)
	if err == nil {
		st, err = safefs.Fstat(fd)
	} else {
		fd = -1
		st, err = safefs.Lstat(path)
	}
	h := &heldFile{Mask: Mask{Path: path, Inode: st.Inode, IsDir: st.IsDir(), Content: content}, id: st.ID, fd: fd}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *heldFile) close() {
	if h.fd >= 0 {
		_ = unix.Close(h.fd)
	}
}

// locate returns where the file is now. A running command may be renaming its directories, so the answer counts only
// if the file is found in the very directory that is reported.
func (h *heldFile) locate() (Mask, error) {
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

// parent returns the inode of the directory at h.Path's parent, provided that the file is in it.
func (h *heldFile) parent() (uint64, error) {
	dir, err := openPath(filepath.Dir(h.Path))
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(dir) }()
	parent, err := safefs.Fstat(dir)
	if err != nil {
		return 0, err
	}
	file, err := safefs.StatAt(dir, filepath.Base(h.Path))
	if err != nil {
		return 0, err
	}
	if file.ID != h.id {
		return 0, errMoving
	}
	return parent.Inode, nil
}
