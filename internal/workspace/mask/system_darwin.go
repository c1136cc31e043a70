package mask

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// openPath opens a file without reading it or following a link. It fails for a socket.
func openPath(path string) (int, error) {
	return unix.Open(path, unix.O_EVTONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// pathOf returns the path of an open file that was last seen at the given one.
func pathOf(fd int, last string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Nlink == 0 {
		return last, errDeleted
	}
	var buf [unix.PathMax]byte
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), unix.F_GETPATH, uintptr(unsafe.Pointer(&buf[0])))
	if errno != 0 {
		return last, errno
	}
	return unix.ByteSliceToString(buf[:]), nil
}
