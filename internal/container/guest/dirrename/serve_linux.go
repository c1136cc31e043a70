package dirrename

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// heldCall is the kernel's seccomp_notif.
type heldCall struct {
	id           uint64
	pid, _       uint32
	number, arch uint32
	_            uint64
	args         [6]uint64
}

// reply is the kernel's seccomp_notif_resp.
type reply struct {
	id, _    uint64
	_, flags uint32
}

// lifting is held while a directory's entries are in two places.
var lifting sync.Mutex

// Settle waits until no directory is being rebuilt.
func Settle() {
	lifting.Lock()
	defer lifting.Unlock()
}

// serve lets each held call go on, until no process has the filter.
func (c calls) serve(listener int) {
	defer unix.Close(listener)
	for {
		waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || waiting[0].Revents&unix.POLLHUP != 0 {
			return
		}
		// Either request fails if the caller has been killed meanwhile.
		var call heldCall
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call) != nil {
			continue
		}
		if source, err := c.source(call); err == nil {
			lifting.Lock()
			// The caller gets the kernel's own error.
			_ = makeMovable(source)
			lifting.Unlock()
		}
		goOn := reply{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &goOn)
	}
}

func ioctl[T heldCall | reply](fd int, request uintptr, message *T) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(message)))
		if errno == 0 {
			return nil
		} else if errno != unix.EINTR {
			return errno
		}
	}
}

// source returns a path by which the guest reaches what a call renames. It fails for another user's process.
func (c calls) source(call heldCall) (string, error) {
	dir, address := int32(call.args[0]), call.args[1]
	if call.number == c.plain {
		dir, address = unix.AT_FDCWD, call.args[0]
	}
	process := fmt.Sprintf("/proc/%d/", call.pid)
	memory, err := os.Open(process + "mem")
	if err != nil {
		return "", err
	}
	defer memory.Close()
	// The read is short where the path lies at the end of a mapping.
	var buffer [unix.PathMax]byte
	n, err := memory.ReadAt(buffer[:], int64(address))
	if n == 0 {
		return "", err
	}
	path := strings.TrimRight(unix.ByteSliceToString(buffer[:n]), "/")
	switch {
	case strings.HasPrefix(path, "/"):
		return process + "root" + path, nil
	case dir == unix.AT_FDCWD:
		return process + "cwd/" + path, nil
	}
	return fmt.Sprintf("%sfd/%d/%s", process, dir, path), nil
}
