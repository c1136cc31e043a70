package safefs

import (
	"time"

	"golang.org/x/sys/unix"
)

func renameExclusive(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_EXCL)
}

func exchange(dir int, a, b string) error { return unix.RenameatxNp(dir, a, dir, b, unix.RENAME_SWAP) }

// Now returns a time that is no later than the Ctime of any change from now on.
func Now() time.Time { return time.Now().Add(-10 * time.Millisecond) }

// IsLocal reports whether this machine's clock stamps the files of a directory, and not that of a server.
func IsLocal(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Flags&unix.MNT_LOCAL != 0
}

// Born returns when a file was created, which a rename does not change. It does not follow a link.
func Born(path string) (time.Time, error) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return time.Unix(st.Btim.Unix()), err
}
