package mounttable

import (
	"errors"

	"golang.org/x/sys/unix"
)

// readOnlyFlag is ST_RDONLY, which has this value and another name on each system.
const readOnlyFlag = 1

// isWritable asks about the mount that the path leads to. The table also lists mounts that a later one hides.
func isWritable(at string) bool {
	var disk unix.Statfs_t
	err := unix.Statfs(at, &disk)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return false
	}
	return err != nil || disk.Flags&readOnlyFlag == 0
}
