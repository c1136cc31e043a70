package dirrename

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// calls are one architecture's system calls that rename.
type calls struct {
	arch uint32
	// plain takes two paths, and each of at takes a directory before each path.
	plain uint32
	at    [2]uint32
}

func nativeCalls() (c calls, known bool) {
	switch runtime.GOARCH {
	case "amd64":
		return calls{unix.AUDIT_ARCH_X86_64, 82, [2]uint32{264, unix.SYS_RENAMEAT2}}, true
	case "arm64":
		const none = ^uint32(0)
		return calls{unix.AUDIT_ARCH_AARCH64, none, [2]uint32{38, unix.SYS_RENAMEAT2}}, true
	}
	return calls{}, false
}

// Assist calls fork on a thread whose children can rename directories, as can their descendants.
func Assist(fork func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread keeps its filter, so it is never unlocked, and ends with this goroutine.
		runtime.LockOSThread()
		if c, known := nativeCalls(); known {
			if listener, err := c.hold(); err == nil {
				go c.serve(listener)
			}
		}
		fork()
	}()
	<-done
}

// hold installs the filter on this thread, and returns the descriptor on which the calls wait.
func (c calls) hold() (listener int, err error) {
	const (
		load, equal, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
		// These are offsets in the kernel's seccomp_data.
		number, arch = 0, 4
	)
	filter := []unix.SockFilter{
		{Code: load, K: arch},
		{Code: equal, K: c.arch, Jf: 4},
		{Code: load, K: number},
		{Code: equal, K: c.plain, Jt: 3},
		{Code: equal, K: c.at[0], Jt: 2},
		{Code: equal, K: c.at[1], Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	install := func(flags uintptr) (int, unix.Errno) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
			unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|flags, uintptr(unsafe.Pointer(&program)))
		return int(fd), errno
	}
	// From Linux 5.19 on, a signal's handler can wait for a call that the guest has received, and not interrupt it.
	listener, errno := install(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		listener, errno = install(0)
	}
	if errno != 0 {
		return 0, errno
	}
	return listener, nil
}
