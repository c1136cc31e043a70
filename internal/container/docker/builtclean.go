package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"
	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/base/appdir"
)

// buildLock is shared by the runs that make or use a set-up's image, which may have no container at the moment.
func buildLock(id string) (*flock.Flock, error) {
	dir, err := appdir.Support()
	return flock.New(filepath.Join(dir, "build-"+filepath.Base(id)+".lock")), err
}

// holdBuild keeps Clean from a set-up's image until the Engine is closed.
func (e *Engine) holdBuild(ctx context.Context, id string) error {
	lock, err := buildLock(id)
	if err == nil {
		_, err = lock.TryRLockContext(ctx, 50*time.Millisecond)
	}
	if err == nil {
		e.heldBuilds = append(e.heldBuilds, lock)
	}
	return err
}

// removeBuilds removes the set-up images that no run is using, if the runs of this state directory have made them, or
// those of one that is gone. It returns how many there were.
func (e *Engine) removeBuilds(ctx context.Context) (removed int, err error) {
	images, imagesErr := e.api.ImageList(ctx, image.ListOptions{Filters: withLabel(labelBuild)})
	volumes, volumesErr := e.api.VolumeList(ctx, volume.ListOptions{Filters: withLabel(labelBuild)})
	if err := errors.Join(imagesErr, volumesErr); err != nil {
		return 0, fmt.Errorf("cannot list the images of set-ups: %w", err)
	}
	var ids []string
	state, _ := appdir.State()
	consider := func(labels map[string]string) {
		owner, known := parseProcess(labels[labelOwner])
		_, err := os.Stat(labels[labelBuildOwner])
		ours := labels[labelBuildOwner] == state || errors.Is(err, fs.ErrNotExist)
		if known && owner.machine == thisProcess().machine && ours && !slices.Contains(ids, labels[labelBuild]) {
			ids = append(ids, labels[labelBuild])
		}
	}
	for _, found := range images {
		consider(found.Labels)
	}
	for _, found := range volumes.Volumes {
		consider(found.Labels)
	}
	for _, id := range ids {
		gone, removeErr := e.removeUnlessHeld(ctx, id)
		err = joinErrors(err, removeErr)
		if gone {
			removed++
		}
	}
	return removed, err
}

func (e *Engine) removeUnlessHeld(ctx context.Context, id string) (gone bool, err error) {
	lock, err := buildLock(id)
	if err != nil {
		return false, err
	}
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	defer lock.Close()
	return e.removeBuild(ctx, id)
}

// removeBuild removes the images of one draft, those on top of them, and its volumes. It leaves all to a container
// that still has one of the images.
func (e *Engine) removeBuild(ctx context.Context, id string) (gone bool, err error) {
	label := labelBuild + "=" + id
	// Only images without children are listed, or can be removed. That may uncover a parent with a name of its own.
	for progress := true; progress; {
		images, err := e.api.ImageList(ctx, image.ListOptions{Filters: withLabel(label)})
		if err != nil {
			return false, fmt.Errorf("cannot list images: %w", err)
		}
		slices.SortFunc(images, func(a, b image.Summary) int { return cmp.Compare(b.Created, a.Created) })
		progress, gone = false, len(images) == 0
		for _, found := range images {
			_, err := e.api.ImageRemove(ctx, found.ID, image.RemoveOptions{PruneChildren: true})
			if err = unlessNotFound(err); err != nil && !cerrdefs.IsConflict(err) {
				return false, fmt.Errorf("cannot remove image %s: %w", found.ID, err)
			}
			progress = progress || err == nil
		}
	}
	if !gone {
		return false, nil
	}
	if lock, err := buildLock(id); err == nil {
		_ = os.Remove(lock.Path())
	}
	_, err = e.removeVolumes(ctx, label, func(map[string]string) bool { return true })
	return err == nil, err
}
