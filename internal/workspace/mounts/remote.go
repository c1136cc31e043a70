package mounts

import (
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Remote returns the layout for an engine that cannot bind-mount the host's files, or a user who does not own them. It
// and all layouts derived from it leave out the host's directories in and around the workspace. The workspace's own
// bind mount stays, so that no container starts until Synced or Private has put a volume in its place.
func (l *Layout) Remote() *Layout {
	remote := *l
	remote.remote = true
	return &remote
}

// Synced returns a layout of the same kind with a volume in the workspace's place.
func (l *Layout) Synced(volume container.Mount) *Layout {
	synced := *l
	synced.binds = slices.Clone(l.binds)
	volume.Target, volume.ReadOnly = l.workspace.Root, l.kind == ReadOnly
	synced.binds[0] = volume
	return &synced
}

func (l *Layout) skippedOnRemote(m container.Mount) bool {
	return l.remote && m.Kind == container.Bind && m.Target != l.workspace.Root &&
		!slices.ContainsFunc(l.Extra(), func(extra container.Mount) bool { return extra.Target == m.Target })
}

// Sources returns the host's paths that an engine must be able to bind-mount for this layout.
func (l *Layout) Sources() []string {
	var sources []string
	for i, m := range l.binds {
		if i == 0 || !locate.Within(m.Source, l.workspace.Root) {
			sources = append(sources, m.Source)
		}
	}
	return sources
}
