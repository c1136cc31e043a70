package container

import "errors"

// MountKind says what a Mount is made of.
type MountKind int

// The kinds of mount.
const (
	// Bind shows the host's file or directory Source.
	Bind MountKind = iota
	// Scratch is a volume that the commands which give the same name as Source share, until the Pool closes.
	// Without a name it belongs to one command.
	Scratch
	// Cache is a volume that outlasts the Pool. Source is the host's directory that it serves: `nestbox clean`
	// removes it when that directory is gone.
	Cache
	// Memory is an empty directory in memory that belongs to one command. It holds a quarter of the memory limit,
	// and can hide part of another mount.
	Memory
	// Overlay is a writable layer on a frozen tree. Its Source is "NAME/DIR", where the Scratch volume NAME holds the
	// tree in lower, and the empty directories DIR/upper and DIR/work. Not every engine can mount one.
	Overlay
	// CacheLayer shows what the Cache of the directory CacheOf holds, and keeps all writes to itself. The commands
	// which give the same name as Source share it, until the Pool closes. It is an overlay where the engine can mount
	// one, and otherwise a copy.
	CacheLayer
)

// Mount puts something at the absolute path Target in a container.
type Mount struct {
	Kind           MountKind
	Source, Target string
	ReadOnly       bool
	// File, if set, is the one file of a Scratch volume that the mount shows. It must exist.
	File string
	// CacheOf is the Source of the Cache below a CacheLayer.
	CacheOf string
	// Kept names a volume that outlasts the Pool and holds a frozen tree in lower. A Cache with it is that volume,
	// and an Overlay has that tree. While a Scratch volume with it exists, `nestbox clean` leaves the volume alone.
	Kept string
	// Interleaved is set for a CacheLayer whose commands take turns with others that write the Cache.
	Interleaved bool
	// Durable is set for a Scratch volume that may hold the only copy of work. See Options.Claim.
	Durable bool
	// Masks is set for a mount that hides a file or directory of a Bind, where commands can rename the directories
	// above it. The command runs only if the mount lies on that very file; otherwise Run fails with ErrMoved.
	Masks Inodes
}

// Inodes identify a file of the host by its inode number and that of its directory.
type Inodes struct{ File, Dir uint64 }

// ErrMoved says that a file was not where Mount.Masks expects it. Nothing has run: find the file, and try again.
var ErrMoved = errors.New("a masked file has moved")

// MountError says that the engine has not made the mounts as they were asked for. Nothing has run.
type MountError string

func (e MountError) Error() string { return string(e) }
