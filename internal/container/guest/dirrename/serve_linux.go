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
	id        uint64
	pid, _    uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// reply is the kernel's seccomp_notif_resp.
type reply struct {
	id, _    uint64
	_, flags uint32
}

// serve lets each held call go on, until no process has the filter.
func (c calls) serve(listener int) {
	defer unix.Close(listener)
	var lifts sync.WaitGroup
	defer lifts.Wait()
	for {
		waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || waiting[0].Revents&unix.POLLHUP != 0 {
			return
		}
		// Each of these requests fails if the caller has been killed meanwhile.
		var call heldCall
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call) != nil {
			continue
		}
		stillHeld := func() error { return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) }
		goOn := func() {
			answer := reply{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer)
		}
		from, to, err := c.paths(call)
		if err != nil || !movesDirInOverlay(from, to) {
			goOn()
			continue
		}
		lifts.Go(func() {
			// After a failure the caller gets the kernel's own error.
			_ = lift(from, stillHeld)
			goOn()
		})
	}
}

func ioctl[T heldCall | reply | uint64](fd int, request uintptr, message *T) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(message)))
		if errno == 0 {
			return nil
		} else if errno != unix.EINTR {
			return errno
		}
	}
}

// paths returns those of a call as the guest reaches them. It fails for another user's process.
func (c calls) paths(call heldCall) (from, to string, err error) {
	process := fmt.Sprintf("/proc/%d/", call.pid)
	memory, err := os.Open(process + "mem")
	if err != nil {
		return "", "", err
	}
	defer memory.Close()
	read := func(dir int32, address uint64) string {
		// The read is short where the path lies at the end of a mapping.
		var buffer [unix.PathMax]byte
		n, _ := memory.ReadAt(buffer[:], int64(address))
		switch path := strings.TrimRight(unix.ByteSliceToString(buffer[:n]), "/"); {
		case strings.HasPrefix(path, "/"):
			return process + "root" + path
		case dir == unix.AT_FDCWD:
			return process + "cwd/" + path
		default:
			return fmt.Sprintf("%sfd/%d/%s", process, dir, path)
		}
	}
	args := call.args
	if call.number == c.plain {
		return read(unix.AT_FDCWD, args[0]), read(unix.AT_FDCWD, args[1]), nil
	}
	return read(int32(args[0]), args[1]), read(int32(args[2]), args[3]), nil
}
