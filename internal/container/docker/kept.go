package docker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/nestbox/nestbox/internal/container"
)

// Both labels hold a container.Mount's Kept.
const (
	labelKept    = "nestbox.kept"    // on that volume, which is one of its workspace's caches
	labelBorrows = "nestbox.borrows" // on a volume of the run that uses it
)

// cacheVolume returns the name and the options of a Cache mount's volume.
func (e *Engine) cacheVolume(m container.Mount) (string, *mount.VolumeOptions) {
	options := &mount.VolumeOptions{Labels: e.cacheLabels(m.Source)}
	if m.Kept == "" {
		return e.cacheName(m.Source), options
	}
	options.Labels[labelKept] = m.Kept
	return e.keptName(m), options
}

// keptName returns the name of a mount's kept volume. Each user has one, and a variant with another user gets that of
// the first, who has filled it.
func (e *Engine) keptName(m container.Mount) string {
	found, _ := e.keptNames.LoadOrStore(m.Kept, e.cacheName(m.Kept))
	name, _ := found.(string)
	return name
}

// borrowed returns the kept volumes that live runs use. The engine would not protect one between two commands.
func (e *Engine) borrowed(ctx context.Context) (map[string]bool, error) {
	list, err := e.api.VolumeList(ctx, volume.ListOptions{Filters: withLabel(labelBorrows)})
	if err != nil {
		return nil, fmt.Errorf("cannot list volumes: %w", err)
	}
	kept := map[string]bool{}
	for _, v := range list.Volumes {
		if !ownerIsDead(cmp.Or(v.Labels[labelClaimant], v.Labels[labelOwner])) {
			kept[v.Labels[labelBorrows]] = true
		}
	}
	return kept, nil
}
