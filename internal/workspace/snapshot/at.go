package snapshot

import (
	"crypto/sha512"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// stamp is what lstat says of a file. No change to the file leaves it the same, but within one tick of the clock.
type stamp struct {
	identity
	size, mtime, ctime int64
	mode               uint32
}

type identity struct{ device, inode uint64 }

//nolint:unconvert // The fields' types differ between systems.
func stampOf(st *unix.Stat_t) stamp {
	return stamp{identity{uint64(st.Dev), st.Ino}, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), uint32(st.Mode)}
}

// special is the Kind of a socket, FIFO or device. It is in no tree.
const special Kind = '?'

// entry returns the file's Entry without a Hash. That of the zero stamp is Absent.
func (st stamp) entry() Entry {
	mode := fs.FileMode(st.mode & 0o7777)
	switch st.mode & unix.S_IFMT {
	case 0:
		return Entry{}
	case unix.S_IFREG:
		return Entry{Kind: File, Mode: mode, Size: st.size}
	case unix.S_IFDIR:
		return Entry{Kind: Dir, Mode: mode}
	case unix.S_IFLNK:
		return Entry{Kind: Link, Size: st.size}
	}
	return Entry{Kind: special}
}

// standIn is the Hash of a file whose content is not stored. It comes from another function than an object's, so
// that no content has it, and leaves out the device, whose number may change at boot.
func (st stamp) standIn() Hash {
	return sha512.Sum512_256(appendNumbers(nil, st.inode, uint64(st.size), uint64(st.mtime), uint64(st.ctime)))
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// openAt opens an entry of a directory for reading. It follows no link and waits for no FIFO.
func openAt(dir int, name string, flags int) (fd int, err error) {
	err = retry(func() (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

// openFileAt is openAt for a regular file. Anything else counts as vanished.
func openFileAt(dir int, name string) (int, stamp, error) {
	fd, err := openAt(dir, name, 0)
	if err != nil {
		return -1, stamp{}, err
	}
	st, err := statOf(fd)
	if err == nil && st.entry().Kind != File {
		err = unix.ENOENT
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, st, err
}

func statOf(fd int) (stamp, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstat(fd, &st) })
	return stampOf(&st), err
}

func statAt(dir int, name string) (stamp, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return stampOf(&st), err
}

// maxTarget is more than the target of any link.
const maxTarget = 4096

func readLinkAt(dir int, name string) ([]byte, error) {
	target, n := make([]byte, maxTarget), 0
	err := retry(func() (err error) {
		n, err = unix.Readlinkat(dir, name, target)
		return err
	})
	if errors.Is(err, unix.EINVAL) {
		err = unix.ENOENT
	}
	return target[:max(n, 0)], err
}

// namesAt lists a directory that it is given by its parent.
func namesAt(dir int, name string) ([]string, error) {
	fd, err := openAt(dir, name, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	return file.Readdirnames(-1)
}

// vanished reports whether what was at a name is gone, or has given way to something of another kind.
func vanished(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ESTALE)
}

// denied reports whether permissions or a lease keep a file from being read.
func denied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EWOULDBLOCK)
}
