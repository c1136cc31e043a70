package guest

import (
	"os"
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The handlers that are no function.
const byDefault, ignored = 0, 1

// catchSignals keeps the command from ending the guest with a signal that ends a Go program.
func catchSignals() {
	// Nothing reads the channel: to ignore them instead would be inherited by the command.
	signal.Notify(make(chan os.Signal, 1),
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS,
		unix.SIGFPE, unix.SIGSEGV, unix.SIGPIPE, unix.SIGTERM, unix.SIGSTKFLT, unix.SIGSYS)
}

// setReserved says what happens to the signals that Go leaves to the C library, and cannot catch. The kernel shields
// PID 1 from those, but not while its first thread is in the handler of another signal.
func setReserved(handler uintptr) {
	// action is the kernel's struct sigaction.
	type action struct {
		handler uintptr
		_       [3]uint64
	}
	sigaction := func(number uintptr, set *action) (old action) {
		const maskSize = 8
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, number,
			uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
		return old
	}
	for _, number := range []uintptr{32, 33, 34} {
		if sigaction(number, nil).handler <= ignored {
			sigaction(number, &action{handler: handler})
		}
	}
}
