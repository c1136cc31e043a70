package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"

	"github.com/nestbox/nestbox/internal/container"
)

// volumeName returns the name of a Scratch or Overlay mount's volume.
func (e *Engine) volumeName(source string) string {
	return "nestbox-" + e.run + "-" + strings.ReplaceAll(source, "/", "-overlay-")
}

// locateLayers finds where the engine keeps the volumes that the mounts' overlays are made of.
func (e *Engine) locateLayers(ctx context.Context, mounts []container.Mount) error {
	for _, m := range mounts {
		layer, _, _ := strings.Cut(m.Source, "/")
		if _, known := e.layers.Load(layer); m.Kind != container.Overlay || known {
			continue
		}
		found, err := e.api.VolumeInspect(ctx, e.volumeName(layer))
		if err != nil {
			return err
		}
		if strings.ContainsAny(found.Mountpoint, ",:") {
			return fmt.Errorf("an overlay cannot have the path %s", found.Mountpoint)
		}
		e.layers.Store(layer, found.Mountpoint)
	}
	return nil
}

func (e *Engine) overlayOptions(source string) *mount.VolumeOptions {
	layer, slot, _ := strings.Cut(source, "/")
	dir, _ := e.layers.Load(layer)
	// Without redirect_dir a directory of the lower tree cannot be renamed. With index, a mount would fail while the
	// one before it is still being taken down.
	options := fmt.Sprintf("lowerdir=%s/lower,upperdir=%[1]s/%[2]s/upper,workdir=%[1]s/%[2]s/work,"+
		"redirect_dir=on,index=off", dir, slot)
	return &mount.VolumeOptions{NoCopy: true, Labels: e.labels(), DriverConfig: &mount.Driver{
		Name: "local", Options: map[string]string{"type": "overlay", "device": "overlay", "o": options},
	}}
}

// Release implements container.Engine.
func (e *Engine) Release(ctx context.Context, mounts []container.Mount) error {
	var problems []error
	for _, m := range mounts {
		if _, err := e.removeVolume(ctx, e.volumeName(m.Source)); err != nil {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

func (e *Engine) removeVolume(ctx context.Context, name string) (removed bool, err error) {
	defer e.made.Delete(name)
	err = e.api.VolumeRemove(ctx, name, false)
	// The engine lets go of a container's volumes a moment after the container is gone.
	for wait := 10 * time.Millisecond; cerrdefs.IsConflict(err) && wait < time.Second; wait *= 2 {
		time.Sleep(wait)
		err = e.api.VolumeRemove(ctx, name, false)
	}
	if err != nil && !cerrdefs.IsNotFound(err) {
		return false, fmt.Errorf("cannot remove volume %s: %w", name, err)
	}
	return err == nil, nil
}
