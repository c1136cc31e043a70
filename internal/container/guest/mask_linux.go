package guest

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// checkMask checks that a mask lies on the file that it is meant for. The engine mounts by path, and another
// command may have been renaming directories while this container started. Once in place, a mount follows its file.
func checkMask(mask protocol.Mask) error {
	var root, dir, file unix.Stat_t
	if err := unix.Stat(mask.Root, &root); err != nil {
		return err
	}
	if root.Ino != mask.RootInode {
		return nil
	}
	fd, err := unix.Open(filepath.Dir(mask.Path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer func() { _ = unix.Close(fd) }()
		if err = unix.Fstat(fd, &dir); err == nil {
			err = unix.Fstatat(fd, filepath.Base(mask.Path), &file, unix.AT_SYMLINK_NOFOLLOW)
		}
	}
	switch {
	case errors.Is(err, unix.EACCES) && ownedByAnother(filepath.Dir(mask.Path)):
		return nil
	case err != nil:
		return fmt.Errorf("the mask on %s cannot be checked: %w; make its directories accessible to their owner",
			mask.Path, err)
	case dir.Ino != mask.Dir || file.Ino == mask.File && file.Dev == dir.Dev:
		return fmt.Errorf("%s moved while its mask was mounted", mask.Path)
	}
	return nil
}

// ownedByAnother reports whether the directory that bars the way to dir is another user's, which no command can open.
func ownedByAnother(dir string) bool {
	var stat unix.Stat_t
	for errors.Is(unix.Lstat(dir, &stat), unix.EACCES) {
		dir = filepath.Dir(dir)
	}
	return stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) != unix.Getuid()
}
