package safefs

import (
	"time"

	"golang.org/x/sys/unix"
)

// ID identifies a file for as long as it exists or is open.
type ID struct{ Device, Inode uint64 }

// Stamp is a file's stat data, in a form that == compares. Every change to a file changes its Stamp, unless it falls
// in the same clock tick as the change before: see SettledAt. The zero Stamp stands for no file.
type Stamp struct {
	ID
	Size int64
	// Mtime and Ctime are nanoseconds since the Unix epoch.
	Mtime, Ctime int64
	// Mode is st_mode: the file's type and its permissions.
	Mode uint32
}

// IsDir reports whether the file is a directory.
func (s Stamp) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether the file is a regular file.
func (s Stamp) IsRegular() bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

// Perm returns the permission bits, with setuid, setgid and sticky, as chmod numbers them.
func (s Stamp) Perm() uint32 { return s.Mode & 0o7777 }

// ModTime returns Mtime as a time.
func (s Stamp) ModTime() time.Time { return time.Unix(0, s.Mtime) }

// Content returns the part of the stamp that changes when the file is written or replaced, but not when it is renamed
// or its mode changes.
func (s Stamp) Content() Stamp { return Stamp{ID: s.ID, Size: s.Size, Mtime: s.Mtime} }

// SettledAt reports whether any change after now would give the file another Ctime, which no program can set. Kernels
// stamp files from a clock that ticks at least every 10 ms, and some file systems store only even seconds.
func (s Stamp) SettledAt(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.Ctime%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return s.Ctime < now.Add(-tick).UnixNano()
}

// Fstat returns the stamp of an open file.
func Fstat(fd int) (Stamp, error) {
	var st unix.Stat_t
	err := Retry(func() error { return unix.Fstat(fd, &st) })
	return stampOf(&st, err)
}

// StatAt returns the stamp of a directory's entry. For a link, it is that of the link itself.
func StatAt(dir int, name string) (Stamp, error) {
	st, _, err := StatLinkedAt(dir, name)
	return st, err
}

// StatLinkedAt is StatAt that also reports whether a file has more than one hard link.
func StatLinkedAt(dir int, name string) (_ Stamp, linked bool, err error) {
	var st unix.Stat_t
	err = Retry(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	stamp, err := stampOf(&st, err)
	return stamp, st.Nlink > 1, err
}

// Lstat is StatAt for a path. Like os.Lstat, and unlike StatBelow, it follows links in the directories on the way.
func Lstat(path string) (Stamp, error) { return StatAt(unix.AT_FDCWD, path) }

//nolint:unconvert // The fields' types differ between systems.
func stampOf(st *unix.Stat_t, err error) (Stamp, error) {
	if err != nil {
		return Stamp{}, err
	}
	return Stamp{ID{uint64(st.Dev), st.Ino}, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), uint32(st.Mode)}, nil
}
