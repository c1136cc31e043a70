package sandbox

import "golang.org/x/sys/unix"

// holdCovered keeps the covered files, and with them their directories, from giving up their inodes' numbers if they are
// deleted. The runtime's stubs could otherwise get the same numbers, and pass for the user's.
func holdCovered(covers []cover) (release func()) {
	var held []int
	for _, c := range covers {
		// One that has gone already is found by checkCovers.
		if fd, err := unix.Open(c.source, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			held = append(held, fd)
		}
	}
	return func() {
		for _, fd := range held {
			_ = unix.Close(fd)
		}
	}
}
