package mounts

import (
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Private returns a view, with a name that is new to the run, of a volume in the workspace's place. The host's
// directories that the copy lacks can be shown in it read-only, but only in a run that has no plain view's commands,
// which could swap them for links.
func (v *Layout) Private(name string, volume container.Mount, shown []string) *Layout {
	private := *v
	private.kind, private.name, private.binds, private.shown = Private, name, slices.Clone(v.binds), nil
	volume.Target = v.workspace.Root
	private.binds[0] = volume
	for _, path := range shown {
		resolved, _ := locate.Resolve(path)
		if resolved == path && !slices.ContainsFunc(v.binds, func(m container.Mount) bool { return m.Target == path }) {
			private.shown = append(private.shown, container.Mount{Source: path, Target: path, ReadOnly: true})
		}
	}
	return &private
}

// OnWorkspace returns the mounts whose mount points are in the workspace's own mount.
func (v *Layout) OnWorkspace() []container.Mount {
	inside := slices.DeleteFunc(v.hostMounts(), func(m container.Mount) bool {
		return m.Target == v.workspace.Root || !locate.Within(m.Target, v.workspace.Root)
	})
	return slices.DeleteFunc(slices.Clone(inside), func(m container.Mount) bool {
		return slices.ContainsFunc(inside, func(above container.Mount) bool {
			return above.Target != m.Target && locate.Within(m.Target, above.Target)
		})
	})
}

// WithGit returns the view with a git directory of the sandbox's own in the place of the real paths.
func (v *Layout) WithGit(replaced []string, mounts []container.Mount) *Layout {
	lent := *v
	lent.replaced, lent.git = replaced, mounts
	if v.kind == ReadOnly {
		lent.git = readOnly(mounts)
	}
	return &lent
}

// GitMounts returns the mounts of a container that can write the view's git directory and nothing else.
func (v *Layout) GitMounts() []container.Mount {
	narrowed := v.ReadOnly("")
	narrowed.git = v.git
	return narrowed.hostMounts()
}

// Volumes returns the volumes that belong to this view alone.
func (v *Layout) Volumes() []container.Mount {
	volumes := []container.Mount{{Kind: container.Scratch, Source: v.name + "-tmp"}, {Kind: container.Scratch, Source: v.name + "-home"}}
	if v.kind == Private {
		volumes = append(volumes, v.binds[0])
		// The first is the git directory. The objects are shared.
		if v.remote && len(v.git) > 0 {
			volumes = append(volumes, v.git[0])
		}
	}
	return volumes
}

// WritesHost reports whether commands can write any of the user's own files.
func (v *Layout) WritesHost() bool {
	return slices.ContainsFunc(v.binds, func(m container.Mount) bool { return m.Kind == container.Bind && !m.ReadOnly })
}

// Excluded returns the paths that are none of a run's business: git directories, and all else that commands
// cannot write, such as an audit log.
func (v *Layout) Excluded() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Unwritable(), v.workspace.Git))))
}

// Unwritable returns the paths inside the workspace that commands cannot write, but for masks.
func (v *Layout) Unwritable() []string {
	paths := v.HiddenDirs()
	for _, m := range v.binds[1:] {
		paths = append(paths, m.Target)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !locate.Within(path, v.workspace.Root) })
}
