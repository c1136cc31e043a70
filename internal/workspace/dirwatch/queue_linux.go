package dirwatch

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// queue is an inotify instance.
type queue struct {
	fd     int
	buffer [16 << 10]byte
}

func openQueue() *queue {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &queue{fd: fd}
}

func (q *queue) add(path string) ID {
	// Closing is all that is reported of a write through a mapping.
	const events = unix.IN_CREATE | unix.IN_MOVE | unix.IN_DELETE |
		unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE
	if !reportsChanges(path) {
		return 0
	}
	id, err := unix.InotifyAddWatch(q.fd, path, events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		return 0
	}
	return ID(id)
}

// reportsChanges reports whether a file system is known to be written only through this kernel. One of a network or of
// a virtual machine's host accepts a watch, and is silent about what others do.
func reportsChanges(path string) bool {
	const zfs = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}

// drain passes on the waiting events, and reports whether those were all that have happened.
func (q *queue) drain(note func(event)) (complete bool) {
	complete = true
	// The bound is for a command that makes events as fast as they are read.
	for range 1000 {
		n, err := unix.Read(q.fd, q.buffer[:])
		if n <= 0 {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for raw := q.buffer[:n]; len(raw) >= unix.SizeofInotifyEvent; {
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(raw[4*i:]) }
			mask, end := field(1), unix.SizeofInotifyEvent+field(3)
			name := unix.ByteSliceToString(raw[unix.SizeofInotifyEvent:end])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			note(event{entry{ID(field(0)), name}, actionOf(mask), mask&unix.IN_ISDIR != 0 || name == "", field(2)})
			raw = raw[end:]
		}
	}
	return false
}

func actionOf(mask uint32) action {
	switch {
	case mask&unix.IN_CREATE != 0:
		return created
	case mask&(unix.IN_DELETE|unix.IN_IGNORED|unix.IN_UNMOUNT) != 0:
		return deleted
	case mask&unix.IN_MOVED_FROM != 0:
		return movedFrom
	case mask&unix.IN_MOVED_TO != 0:
		return movedTo
	}
	return written
}

// close does not wait for the kernel, which takes tens of milliseconds to drop the watches.
func (q *queue) close() { go func() { _ = unix.Close(q.fd) }() }
