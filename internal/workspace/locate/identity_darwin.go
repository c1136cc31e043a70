package locate

import "golang.org/x/sys/unix"

// birthOf returns a file's inode, and when it was made in nanoseconds since the epoch. It returns zeros if either is
// unknown.
func birthOf(path string) (inode uint64, born int64) {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return 0, 0
	}
	return st.Ino, st.Btim.Nano()
}
