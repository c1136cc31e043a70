package safefs

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// OpenPath opens a file or directory below dir for reading, and returns with it the inode of each name on the way. The
// caller closes the descriptor.
func OpenPath(dir, name string) (fd int, inodes []uint64, err error) {
	if !fs.ValidPath(name) {
		return -1, nil, fs.ErrInvalid
	}
	if fd, err = OpenDirAt(unix.AT_FDCWD, dir); err != nil {
		return -1, nil, err
	}
	for part := range strings.SplitSeq(name, "/") {
		parent := fd
		fd, err = openAt(parent, part, 0)
		_ = unix.Close(parent)
		if err != nil {
			return -1, nil, err
		}
		st, err := Fstat(fd)
		if err != nil {
			_ = unix.Close(fd)
			return -1, nil, err
		}
		inodes = append(inodes, st.Inode)
	}
	return fd, inodes, nil
}
