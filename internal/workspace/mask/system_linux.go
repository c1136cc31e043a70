package mask

import (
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
