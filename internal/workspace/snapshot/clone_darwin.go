package snapshot

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// clone makes a file that shares the blocks of source, and opens it. It may leave the file behind when it fails.
func clone(source *os.File, path string) (*os.File, error) {
	if err := unix.Fclonefileat(int(source.Fd()), unix.AT_FDCWD, path, unix.CLONE_NOOWNERCOPY); err != nil {
		return nil, err
	}
	// A clone has the flags and the mode of its source, which may forbid removing it.
	if err := errors.Join(unix.Chflags(path, 0), os.Chmod(path, 0o600)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}
