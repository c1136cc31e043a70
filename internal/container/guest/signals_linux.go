package guest

import (
	"os"
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// surviveSignals keeps the command from ending the guest. It catches signals, since to ignore them would be inherited.
func surviveSignals() {
	// These end a Go program. Nothing reads the channel.
	signal.Notify(make(chan os.Signal, 1),
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS,
		unix.SIGFPE, unix.SIGSEGV, unix.SIGPIPE, unix.SIGTERM, unix.SIGSTKFLT, unix.SIGSYS)
	// Go leaves these to the C library. The kernel shields PID 1 from them, but not while its first thread is in the
	// handler of another. Go's own handler does nothing with them.
	harmless := sigaction(unix.SIGUSR1, nil)
	for _, reserved := range []unix.Signal{32, 33, 34} {
		if sigaction(reserved, nil).handler == 0 {
			sigaction(reserved, &harmless)
		}
	}
}

// action is the kernel's struct sigaction.
type action struct {
	handler uintptr
	_       [3]uint64
}

func sigaction(number unix.Signal, set *action) (old action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number),
		uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
	return old
}
