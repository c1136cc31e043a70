// Package workspacetest stands in for an engine's volumes, so that copies of a workspace can be tested without Docker.
package workspacetest

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Volumes keeps each volume as a plain directory below Dir. It has no overlays, so use volume.Maker's Plain.
type Volumes struct{ Dir string }

// HostPath returns where a path in a container with those mounts is on the host, and whether it may be written. The
// path is empty if no bind mount or named volume holds it.
func (v Volumes) HostPath(mounts []container.Mount, path string) (host string, writable bool) {
	var innermost container.Mount
	for _, m := range mounts {
		if locate.Within(path, m.Target) && len(m.Target) > len(innermost.Target) {
			innermost = m
		}
	}
	source := innermost.Source
	if source == "" {
		return "", false
	}
	if innermost.Kind != container.Bind {
		source = filepath.Join(v.Dir, source)
		// A failure shows when the path is used.
		_ = os.MkdirAll(source, 0o755)
	}
	return source + path[len(innermost.Target):], !innermost.ReadOnly
}

// IsCopy reports whether a spec is for the program that writes and reads volumes.
func IsCopy(spec container.Spec) bool {
	return len(spec.Argv) > 2 && spec.Argv[0] == protocol.GuestPath && spec.Argv[1] == protocol.ModeCopy
}

// Copy runs that program in this process.
func (v Volumes) Copy(spec container.Spec) (container.Result, error) {
	args := slices.Clone(spec.Argv[2:])
	for i, arg := range args {
		if filepath.IsAbs(arg) {
			args[i], _ = v.HostPath(spec.Mounts, arg)
		}
	}
	return container.Result{}, guestcopy.Main(args, spec.Stdin, spec.Stdout)
}
