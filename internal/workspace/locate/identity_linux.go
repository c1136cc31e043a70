package locate

import "golang.org/x/sys/unix"

// birthOf returns a file's inode, and when it was made in nanoseconds since the epoch. It returns zeros if either is
// unknown.
func birthOf(path string) (inode uint64, born int64) {
	var st unix.Statx_t
	const wanted = unix.STATX_INO | unix.STATX_BTIME
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, wanted, &st) != nil || st.Mask&wanted != wanted {
		return 0, 0
	}
	return st.Ino, st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
