package mounts

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// pinned adds the mounts that keep a command from moving a later container's mount points.
//
// The engine resolves a mount's paths again for each container. If a directory on the way lies in a writable mount, a
// command could rename it and leave a link. That would expose a protected directory, or have another of the host's
// mounted. A mount point cannot be renamed, so each such directory is made one: a pin.
//
// A private copy gets no pins: its directories are not the host's, and moving them exposes nothing.
func pinned(mounts []container.Mount, root container.Mount) []container.Mount {
	// The range is over the mounts as given: a pin needs no pin of its own.
	for _, m := range mounts {
		for {
			outer, ok := enclosing(mounts, m.Target)
			inCopy := outer == root && root.Kind != container.Bind
			if !ok || outer.ReadOnly || inCopy || outer.Target == filepath.Dir(m.Target) {
				break
			}
			first, _, _ := strings.Cut(m.Target[len(outer.Target)+1:], "/")
			pin := container.Mount{Kind: container.Memory, Target: filepath.Join(outer.Target, first), ReadOnly: true}
			if outer.Kind == container.Bind {
				pin = container.Mount{Source: filepath.Join(outer.Source, first), Target: pin.Target}
			}
			mounts = append(mounts, pin)
		}
	}
	return mounts
}

// enclosing returns the innermost mount above target.
func enclosing(mounts []container.Mount, target string) (container.Mount, bool) {
	for dir := filepath.Dir(target); dir != "/"; dir = filepath.Dir(dir) {
		if i := slices.IndexFunc(mounts, func(m container.Mount) bool { return m.Target == dir }); i >= 0 {
			return mounts[i], true
		}
	}
	return container.Mount{}, false
}

// rebase moves a path from below one directory to below another.
func rebase(path, from, to string) string {
	if !locate.Within(path, from) {
		return ""
	}
	return filepath.Join(to, path[len(from):])
}
