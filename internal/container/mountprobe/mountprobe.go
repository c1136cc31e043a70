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

// Report is what one process finds at some paths.
type Report struct {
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

// Stat reports on the paths, and changes nothing.
func Stat(paths []string) (Report, error) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	report := Report{Boot: string(boot)}
	for _, path := range paths {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return report, fmt.Errorf("%s: %w", path, err)
		}
		//nolint:unconvert // Dev has another type on macOS.
		report.Files = append(report.Files, File{Device: uint64(stat.Dev), Inode: stat.Ino, Changed: stat.Ctim.Nano()})
	}
	return report, nil
}

// Print writes a Report as JSON. It is the container's half of the proof.
func Print(w io.Writer, paths []string) error {
	report, err := Stat(paths)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(report)
}

// SameKernel reports whether both reports were taken on one running kernel.
func (r Report) SameKernel(other Report) bool { return r.Boot != "" && r.Boot == other.Boot }

// Same reports whether both reports found the very same file at a position.
func (r Report) Same(other Report, i int) bool {
	if i >= len(r.Files) || i >= len(other.Files) {
		return false
	}
	a, b := r.Files[i], other.Files[i]
	if r.SameKernel(other) {
		return a.Device == b.Device && a.Inode == b.Inode
	}
	// A virtual machine's share has numbers of its own, but passes the times on.
	return a.Changed != 0 && a.Changed == b.Changed
}
