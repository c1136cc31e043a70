package guest

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// checkCover sees that a mask lies on the file that it is meant for. The engine mounts by path, and another
// command may have been renaming directories while this container started. Once in place, a mount follows its file.
func checkCover(cover protocol.Mask) error {
	var root, folder, file unix.Stat_t
	if err := unix.Stat(cover.Root, &root); err != nil {
		return err
	}
	if root.Ino != cover.RootInode {
		return nil
	}
	fd, err := unix.Open(filepath.Dir(cover.Path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer func() { _ = unix.Close(fd) }()
		if err = unix.Fstat(fd, &folder); err == nil {
			err = unix.Fstatat(fd, filepath.Base(cover.Path), &file, unix.AT_SYMLINK_NOFOLLOW)
		}
	}
	switch {
	case errors.Is(err, unix.EACCES) && closedForGood(filepath.Dir(cover.Path)):
		return nil
	case err != nil:
		return fmt.Errorf("the mask on %s cannot be checked: %w; make its directories accessible to their owner", cover.Path, err)
	case folder.Ino != cover.Dir || file.Ino == cover.File && file.Dev == folder.Dev:
		return fmt.Errorf("%s moved while its mask was mounted", cover.Path)
	}
	return nil
}

// closedForGood reports whether the directory that bars the way to dir is another user's, which no command can open.
func closedForGood(dir string) bool {
	var stat unix.Stat_t
	for errors.Is(unix.Lstat(dir, &stat), unix.EACCES) {
		dir = filepath.Dir(dir)
	}
	return stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) != unix.Getuid()
}
