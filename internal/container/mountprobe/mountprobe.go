// Package mountprobe tells whether an engine's bind mounts show this machine's files. A path proves nothing: the
// engine's machine may have another directory there, even an exact copy.
package mountprobe

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Look is what one process finds at some paths.
type Look struct {
	// Boot names the running kernel. It is empty where the system does not tell.
	Boot  string
	Files []File
}

// File holds what no copy of a file or directory shares with it.
type File struct {
	Device, Inode uint64
	// Changed is the inode's change time in nanoseconds, which nobody can set.
	Changed int64
}

// At looks at the paths, and changes nothing.
func At(paths []string) (Look, error) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	look := Look{Boot: string(boot)}
	for _, path := range paths {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return look, fmt.Errorf("%s: %w", path, err)
		}
		//nolint:unconvert // Dev has another type on macOS.
		look.Files = append(look.Files, File{Device: uint64(stat.Dev), Inode: stat.Ino, Changed: stat.Ctim.Nano()})
	}
	return look, nil
}

// Print writes a Look as JSON. It is the container's half of the proof.
func Print(w io.Writer, paths []string) error {
	look, err := At(paths)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(look)
}

// SameKernel reports whether both looks were taken on one running kernel.
func (l Look) SameKernel(other Look) bool { return l.Boot != "" && l.Boot == other.Boot }

// Same reports whether both looks found the very same file at a position.
func (l Look) Same(other Look, i int) bool {
	if i >= len(l.Files) || i >= len(other.Files) {
		return false
	}
	a, b := l.Files[i], other.Files[i]
	if l.SameKernel(other) {
		return a.Device == b.Device && a.Inode == b.Inode
	}
	// A virtual machine's share has numbers of its own, but passes the times on.
	return a.Changed != 0 && a.Changed == b.Changed
}
