// Package safefs reads and removes directories that an untrusted process has written, and may still be changing. It
// does not follow the symbolic links in them, and never blocks on a FIFO.
//
// os.Root is not enough for that, because it follows a link that stays inside the root. The functions named ...At take
// a directory's descriptor and a single name, and return bare errnos. Those named ...Below take a directory's path and
// a slash-separated path below it.
package safefs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// MaxLinkTarget is greater than the length of any symbolic link's target.
const MaxLinkTarget = 4096

const readFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// Retry repeats a system call for as long as a signal interrupts it.
func Retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = Retry(func() (err error) {
		fd, err = unix.Openat(dir, name, readFlags|flags, 0)
		return err
	})
	return fd, err
}

// OpenDirAt opens a directory for reading. The caller closes the descriptor.
func OpenDirAt(dir int, name string) (fd int, err error) { return openAt(dir, name, unix.O_DIRECTORY) }

// OpenFileAt opens a regular file for reading. The caller closes the descriptor. If something else has the name, the
// error satisfies Vanished.
func OpenFileAt(dir int, name string) (fd int, st Stamp, err error) {
	fd, err = openAt(dir, name, 0)
	if err != nil {
		return -1, Stamp{}, err
	}
	st, err = Fstat(fd)
	if err == nil && !st.IsRegular() {
		err = unix.ENOENT
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, Stamp{}, err
	}
	return fd, st, nil
}

// ReadlinkAt returns a link's target. If something else has the name, the error satisfies Vanished.
func ReadlinkAt(dir int, name string) ([]byte, error) {
	target, n := make([]byte, MaxLinkTarget), 0
	err := Retry(func() (err error) {
		n, err = unix.Readlinkat(dir, name, target)
		return err
	})
	if errors.Is(err, unix.EINVAL) {
		err = unix.ENOENT
	}
	return target[:max(n, 0)], err
}

// NamesAt lists a directory, in no particular order.
func NamesAt(dir int, name string) ([]string, error) {
	fd, err := OpenDirAt(dir, name)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	return file.Readdirnames(-1)
}

// ReadUpTo reads size bytes, or fewer if the file ends first. It does without an os.File, which costs as much to set
// up as a small file costs to read.
func ReadUpTo(fd int, size int64) ([]byte, error) {
	data, filled := make([]byte, size), 0
	for n := -1; n != 0 && filled < len(data); filled += n {
		err := Retry(func() (err error) {
			n, err = unix.Read(fd, data[filled:])
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return data[:filled], nil
}

// Vanished reports whether an error means that a file is gone, or was replaced by one of another type.
func Vanished(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ESTALE)
}

// Denied reports whether an error means that permissions or a lease keep a file from being read.
func Denied(err error) bool {
	return errors.Is(err, os.ErrPermission) || errors.Is(err, unix.EWOULDBLOCK)
}
