package safefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// RenameNewAt renames an entry, and fails with EEXIST if the new name is taken. Where the file system cannot do that in
// one step, as NFS cannot, it looks first.
func RenameNewAt(fromDir int, from string, toDir int, to string) error {
	err := Retry(func() error { return renameExclusive(fromDir, from, toDir, to) })
	if !unsupported(err) {
		return err
	}
	if _, err := StatAt(toDir, to); err == nil {
		return unix.EEXIST
	}
	return Retry(func() error { return unix.Renameat(fromDir, from, toDir, to) })
}

// ExchangeAt swaps two entries of a directory in one step. It fails with errors.ErrUnsupported where the file system
// cannot.
func ExchangeAt(dir int, a, b string) error {
	err := Retry(func() error { return exchange(dir, a, b) })
	if unsupported(err) {
		return errors.ErrUnsupported
	}
	return err
}

func unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}
