package safefs

import (
	"time"

	"golang.org/x/sys/unix"
)

func renameExclusive(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
}

func exchange(dir int, a, b string) error {
	return unix.Renameat2(dir, a, dir, b, unix.RENAME_EXCHANGE)
}

// Now returns a time that is no later than the Ctime of any change from now on. The kernel stamps files from a coarse
// clock, which lags behind time.Now.
func Now() time.Time {
	var now unix.Timespec
	// It fails only for a clock that does not exist.
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return time.Unix(now.Unix())
}

// IsLocal reports whether this machine's clock stamps the files of a directory, and not that of a server.
func IsLocal(dir string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.V9FS_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.FUSE_SUPER_MAGIC:
		return false
	}
	return true
}

// Born returns when a file was created, which a rename does not change. Where the file system does not say, it returns
// the time of the last write. It does not follow a link.
func Born(path string) (time.Time, error) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_MTIME, &st)
	if st.Mask&unix.STATX_BTIME == 0 {
		st.Btime = st.Mtime
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)), err
}
