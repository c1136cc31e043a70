package mounts

import (
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Private returns a layout with a volume in the workspace's place. name must be unique in the run. shared lists
// directories of the host that the copy lacks, to mount in it read-only. Pass them only in a run where no command has a
// plain layout, since such a command could swap them for links.
func (l *Layout) Private(name string, volume container.Mount, shared []string) *Layout {
	private := *l
	private.kind, private.name, private.binds, private.shared = Private, name, slices.Clone(l.binds), nil
	private.cacheLayer = name
	volume.Target = l.workspace.Root
	private.binds[0] = volume
	for _, path := range shared {
		resolved, _ := locate.Resolve(path)
		if resolved == path && !slices.ContainsFunc(l.binds, func(m container.Mount) bool { return m.Target == path }) {
			private.shared = append(private.shared, container.Mount{Source: path, Target: path, ReadOnly: true})
		}
	}
	return &private
}

// OnWorkspace returns the mounts whose mount points are in the workspace's own mount.
func (l *Layout) OnWorkspace() []container.Mount {
	inside := slices.DeleteFunc(l.hostMounts(), func(m container.Mount) bool {
		return m.Target == l.workspace.Root || !locate.Within(m.Target, l.workspace.Root)
	})
	return slices.DeleteFunc(slices.Clone(inside), func(m container.Mount) bool {
		return slices.ContainsFunc(inside, func(above container.Mount) bool {
			return above.Target != m.Target && locate.Within(m.Target, above.Target)
		})
	})
}

// WithGit returns the layout with the mounts of an exported git directory in place of the binds at the replaced paths.
func (l *Layout) WithGit(replaced []string, mounts []container.Mount) *Layout {
	withGit := *l
	withGit.replaced, withGit.git = replaced, mounts
	if l.kind == ReadOnly {
		withGit.git = readOnly(mounts)
	}
	return &withGit
}

// GitMounts returns the mounts of a container that can write the layout's git directory and nothing else.
func (l *Layout) GitMounts() []container.Mount {
	narrowed := l.ReadOnly("")
	narrowed.git = l.git
	return narrowed.hostMounts()
}

// Volumes returns the volumes that belong to this layout alone, apart from that of a git directory.
func (l *Layout) Volumes() []container.Mount {
	volumes := []container.Mount{
		{Kind: container.Scratch, Source: l.name + "-tmp"},
		{Kind: container.Scratch, Source: l.name + "-home"},
	}
	if l.cacheLayer != "" {
		volumes = append(volumes, l.Cache())
	}
	if l.kind == Private {
		volumes = append(volumes, l.binds[0])
	}
	return volumes
}

// WritesHost reports whether commands can write any of the user's own files.
func (l *Layout) WritesHost() bool {
	return slices.ContainsFunc(l.binds, func(m container.Mount) bool { return m.Kind == container.Bind && !m.ReadOnly })
}

// Excluded returns the paths that snapshots leave out: git directories, and all else that commands cannot write, such
// as an audit log.
func (l *Layout) Excluded() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.Unwritable(), l.workspace.Git))))
}

// Unwritable returns the paths inside the workspace that commands cannot write, apart from masked files.
func (l *Layout) Unwritable() []string {
	paths := l.HiddenDirs()
	for _, m := range l.binds[1:] {
		paths = append(paths, m.Target)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !locate.Within(path, l.workspace.Root) })
}

// WithoutFiles returns a layout with an empty directory in the workspace's place, and none of the other binds.
func (l *Layout) WithoutFiles() *Layout {
	empty := *l
	empty.kind, empty.shared, empty.firstExtra = Private, nil, 1
	empty.binds = []container.Mount{{Kind: container.Memory, Target: l.workspace.Root}}
	return &empty
}
