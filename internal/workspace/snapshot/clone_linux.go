package snapshot

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// clone makes a file that shares the blocks of source, and opens it. It may leave the file behind when it fails.
func clone(source *os.File, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlFileClone(int(file.Fd()), int(source.Fd())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
