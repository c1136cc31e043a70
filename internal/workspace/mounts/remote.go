package mounts

import (
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Remote returns the view for an engine that cannot see the host's files. It and all views made from it leave out
// the host's directories in and around the workspace. The workspace itself stays, so that the sandbox refuses to run
// until Synced or Private has put a volume in its place.
func (v *Layout) Remote() *Layout {
	remote := *v
	remote.remote = true
	return &remote
}

// Synced returns a view of the same kind with a volume in the workspace's place.
func (v *Layout) Synced(volume container.Mount) *Layout {
	mirrored := *v
	mirrored.binds = slices.Clone(v.binds)
	volume.Target, volume.ReadOnly = v.workspace.Root, v.kind == ReadOnly
	mirrored.binds[0] = volume
	return &mirrored
}

func (v *Layout) outOfReach(m container.Mount) bool {
	return v.remote && m.Kind == container.Bind && m.Target != v.workspace.Root
}

// CheckRemote refuses what an engine cannot give if it does not see the host's files, for the given reason.
func (v *Layout) CheckRemote(why string) error {
	if extra := v.Extra(); len(extra) > 0 {
		return fmt.Errorf("--mount %s: the engine does not see this machine's files (%s); "+
			"put the files in the workspace or the --image, or use an engine that sees them", extra[0].Source, why)
	}
	return nil
}

// Sources returns the host's paths that an engine must see to give this view.
func (v *Layout) Sources() []string {
	var sources []string
	for i, m := range v.binds {
		if i == 0 || !locate.Within(m.Source, v.workspace.Root) {
			sources = append(sources, m.Source)
		}
	}
	return sources
}
