package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"
	"github.com/hashicorp/go-multierror"

	"github.com/nestbox/nestbox/internal/base/truncate"
)

// imageAge is how old an image of nestbox's must be for Clean to remove it. The next run rebuilds what it needs.
const imageAge = 7 * 24 * time.Hour

// Removed counts what was removed.
type Removed struct{ Containers, Volumes, Caches, Images int }

// labelFilter chooses containers or volumes by their labels.
type labelFilter func(labels map[string]string) bool

func withLabel(label string) filters.Args { return filters.NewArgs(filters.Arg("label", label)) }

// sweep removes what dead runs have left, but for the volumes that are claimed.
func (e *Engine) sweep(ctx context.Context) (Removed, error) {
	return e.removeLabelled(ctx, labelRun, abandoned)
}

// removeLabelled removes the chosen containers and volumes among those with a label.
func (e *Engine) removeLabelled(ctx context.Context, label string, chosen labelFilter) (Removed, error) {
	var removed Removed
	containers, err := e.api.ContainerList(ctx, containertypes.ListOptions{All: true, Filters: withLabel(label)})
	if err != nil {
		return removed, fmt.Errorf("cannot list containers: %w", err)
	}
	// The volumes are listed now, so that they can be named even if the containers use up the time.
	volumes, listErr := e.listVolumes(ctx, label, chosen)
	var group multierror.Group
	for _, c := range containers {
		if chosen(c.Labels) {
			// The engine itself is at work on such a one, or only still lists it.
			if c.State != containertypes.StateRemoving {
				removed.Containers++
			}
			group.Go(func() error { return e.removeContainer(ctx, c.ID) })
		}
	}
	containersErr := group.Wait().ErrorOrNil()
	removed.Volumes, err = e.removeNamedVolumes(ctx, volumes)
	return removed, joinErrors(containersErr, listErr, err)
}

func (e *Engine) removeVolumes(ctx context.Context, label string, chosen labelFilter) (int, error) {
	names, err := e.listVolumes(ctx, label, chosen)
	if err != nil {
		return 0, err
	}
	return e.removeNamedVolumes(ctx, names)
}

func (e *Engine) listVolumes(ctx context.Context, label string, chosen labelFilter) (names []string, err error) {
	list, err := e.api.VolumeList(ctx, volume.ListOptions{Filters: withLabel(label)})
	if err != nil {
		return nil, fmt.Errorf("cannot list volumes: %w", err)
	}
	for _, v := range list.Volumes {
		if chosen(v.Labels) {
			names = append(names, v.Name)
		}
	}
	return names, nil
}

func (e *Engine) removeNamedVolumes(ctx context.Context, names []string) (removed int, err error) {
	var problems []error
	for i, name := range names {
		gone, err := e.removeVolume(ctx, name)
		if err != nil && ctx.Err() != nil {
			problems = append(problems, fmt.Errorf("the engine has not yet removed the volumes %s: %w",
				truncate.List(names[i:]), context.Cause(ctx)))
			break
		}
		problems = append(problems, err)
		if gone {
			removed++
		}
	}
	return removed, joinErrors(problems...)
}

// RemoveCaches removes the caches of the chosen workspaces of this machine, but for a tree that a run has borrowed.
func (e *Engine) RemoveCaches(ctx context.Context, chosen func(workspace string) bool) (int, error) {
	borrowed, err := e.borrowed(ctx)
	if err != nil {
		return 0, err
	}
	return e.removeVolumes(ctx, labelCache, func(labels map[string]string) bool {
		owner, ok := parseProcess(labels[labelOwner])
		return ok && owner.machine == thisProcess().machine && chosen(labels[labelCache]) &&
			!borrowed[labels[labelKept]]
	})
}

// Clean removes what dead runs have left, old images, those of set-ups, and the caches of the given workspace and of
// those that are gone. It warns of volumes that may hold work.
func (e *Engine) Clean(ctx context.Context, cacheOf string, warn func(string)) (Removed, error) {
	removed, sweepErr := e.sweep(ctx)
	orphanErr := e.warnOfOrphans(ctx, warn)
	var cacheErr, imageErr error
	removed.Caches, cacheErr = e.RemoveCaches(ctx, func(workspace string) bool {
		_, err := os.Stat(workspace)
		return workspace == cacheOf || errors.Is(err, fs.ErrNotExist)
	})
	removed.Images, imageErr = e.removeOldImages(ctx)
	builds, buildErr := e.removeBuilds(ctx)
	removed.Images += builds
	return removed, joinErrors(sweepErr, orphanErr, cacheErr, imageErr, buildErr)
}

func (e *Engine) removeOldImages(ctx context.Context) (int, error) {
	// A live run may have no container at this moment, but it has volumes, and needs its image.
	live, err := e.api.VolumeList(ctx, volume.ListOptions{Filters: withLabel(labelRun)})
	if err != nil || len(live.Volumes) > 0 {
		return 0, err
	}
	removeOldGuestFiles()
	ours := withLabel(labelImage)
	ours.Add("reference", "nestbox/agent")
	ours.Add("reference", "nestbox/project")
	list, err := e.api.ImageList(ctx, image.ListOptions{Filters: ours})
	if err != nil {
		return 0, fmt.Errorf("cannot list images: %w", err)
	}
	removed := 0
	for _, found := range list {
		if time.Since(time.Unix(found.Created, 0)) < imageAge {
			continue
		}
		_, err := e.api.ImageRemove(ctx, found.ID, image.RemoveOptions{PruneChildren: true})
		if err == nil {
			removed++
		} else if !cerrdefs.IsConflict(err) && !cerrdefs.IsNotFound(err) {
			return removed, fmt.Errorf("cannot remove image %s: %w", found.ID, err)
		}
	}
	return removed, nil
}
