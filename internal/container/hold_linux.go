package container

import "golang.org/x/sys/unix"

// holdMasked keeps the masked files open, so that they and their directories keep their inode numbers if they are
// deleted. The runtime's stubs could otherwise get the same numbers, and pass for the user's files.
func holdMasked(masks []maskMount) (release func()) {
	var held []int
	for _, m := range masks {
		// One that has gone already is found by checkMasks.
		if fd, err := unix.Open(m.source, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			held = append(held, fd)
		}
	}
	return func() {
		for _, fd := range held {
			_ = unix.Close(fd)
		}
	}
}
