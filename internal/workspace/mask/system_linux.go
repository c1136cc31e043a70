package mask

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// openPath opens a file of any kind without reading it or following a link.
func openPath(path string) (int, error) {
	return unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// pathOf returns the path of an open file that was last seen at the given one.
func pathOf(fd int, last string) (string, error) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	if err != nil {
		return last, err
	}
	// No command can change a masked file's own name, so the suffix is the kernel's.
	if before, deleted := strings.CutSuffix(path, " (deleted)"); deleted && filepath.Base(path) != filepath.Base(last) {
		return before, errDeleted
	}
	return path, nil
}

// watch reports the directories whose entries have changed. It is read without waiting, so that all which happened
// before a read is seen by it; the usual libraries deliver events later, through a channel.
type watch struct{ fd int }

func newWatch() *watch {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watch{fd}
}

// add returns the id of a directory's watch, or 0 when the system has none left.
func (w *watch) add(path string) int {
	const events = unix.IN_CREATE | unix.IN_MOVE | unix.IN_DELETE
	id, err := unix.InotifyAddWatch(w.fd, path, events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		return 0
	}
	return id
}

// changed returns the ids of the watches with events, and whether events were lost.
func (w *watch) changed() (ids map[int]bool, lost bool) {
	ids = map[int]bool{}
	var buf [16 << 10]byte
	// The bound is for a command that makes events as fast as they are read.
	for range 1000 {
		n, err := unix.Read(w.fd, buf[:])
		if n <= 0 {
			return ids, lost || !errors.Is(err, unix.EAGAIN)
		}
		for event := buf[:n]; len(event) >= unix.SizeofInotifyEvent; {
			ids[int(int32(binary.NativeEndian.Uint32(event)))] = true
			lost = lost || binary.NativeEndian.Uint32(event[4:])&unix.IN_Q_OVERFLOW != 0
			event = event[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(event[12:]):]
		}
	}
	return ids, true
}

// close does not wait for the kernel, which takes tens of milliseconds to drop the watches.
func (w *watch) close() { go func() { _ = unix.Close(w.fd) }() }
