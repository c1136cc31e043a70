package snapshot

import (
	"crypto/sha512"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// special is the Kind of a socket, FIFO or device. It is in no tree.
const special Kind = '?'

// entryOf returns a file's Entry without a Hash. That of the zero stamp is Absent.
func entryOf(st safefs.Stamp) Entry {
	mode := fs.FileMode(st.Perm())
	switch st.Mode & unix.S_IFMT {
	case 0:
		return Entry{}
	case unix.S_IFREG:
		return Entry{Kind: File, Mode: mode, Size: st.Size}
	case unix.S_IFDIR:
		return Entry{Kind: Dir, Mode: mode}
	case unix.S_IFLNK:
		return Entry{Kind: Link, Size: st.Size}
	}
	return Entry{Kind: special}
}

// placeholder returns the Hash of a file whose content is not stored. It uses another hash function than objects do,
// so that it never names an object. It leaves out the device, whose number may change at boot.
func placeholder(st safefs.Stamp) Hash {
	return sha512.Sum512_256(appendNumbers(nil, st.Inode, uint64(st.Size), uint64(st.Mtime), uint64(st.Ctime)))
}
