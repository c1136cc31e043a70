package guest

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// openTmp lets every user write a volume at /tmp. An engine that mounts one by its path does not give it the mode of
// the image's directory.
func openTmp(mounts []protocol.Mount) {
	const mode = 0o1777
	var dir unix.Stat_t
	if slices.Contains(mounts, protocol.Mount{Path: "/tmp", Volume: true}) &&
		unix.Stat("/tmp", &dir) == nil && dir.Mode&mode != mode {
		// It fails only for another user than the one who had the volume first, and that one has opened it.
		_ = unix.Chmod("/tmp", mode)
	}
}
