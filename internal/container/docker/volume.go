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

// volumeOf is volumeName for a mount. The engine keeps the options that a volume was made with, so an overlay on a kept
// tree has a name of its own: a recovery lays the same changes over another directory.
func (e *Engine) volumeOf(m container.Mount) string {
	if m.Kind == container.Overlay && m.Kept != "" {
		return e.volumeName(m.Source + "-kept")
	}
	return e.volumeName(m.Source)
}

// partsOf returns the volume that has an overlay's tree, the one that has its changes, and their directory there.
func (e *Engine) partsOf(m container.Mount) (tree, changes, slot string) {
	layer, slot, _ := strings.Cut(m.Source, "/")
	if m.Kept != "" {
		return e.keptName(m), e.volumeName(layer), slot
	}
	return e.volumeName(layer), e.volumeName(layer), slot
}

// locateLayers finds where the engine keeps the volumes that the mounts' overlays are made of, and their files.
func (e *Engine) locateLayers(ctx context.Context, mounts []container.Mount) error {
	for _, m := range mounts {
		if m.Kind != container.Overlay && m.File == "" {
			continue
		}
		tree, changes, _ := e.partsOf(m)
		for _, name := range []string{tree, changes} {
			if _, known := e.layers.Load(name); known {
				continue
			}
			found, err := e.api.VolumeInspect(ctx, name)
			if err != nil {
				return err
			}
			if err := checkOverlayPath(found.Mountpoint); err != nil {
				return err
			}
			e.layers.Store(name, found.Mountpoint)
		}
	}
	return nil
}

func checkOverlayPath(path string) error {
	if path == "" || strings.ContainsAny(path, ",:") {
		return fmt.Errorf("an overlay cannot have the path %q", path)
	}
	return nil
}

func (e *Engine) overlayOptions(m container.Mount) *mount.VolumeOptions {
	dirOf := func(name string) string {
		found, _ := e.layers.Load(name)
		dir, _ := found.(string)
		return dir
	}
	tree, changes, slot := e.partsOf(m)
	return e.overlay(dirOf(tree)+"/lower", dirOf(changes)+"/"+slot+"/upper", dirOf(changes)+"/"+slot+"/work")
}

// overlay returns the options of a volume that is an overlay of directories on the engine's machine.
func (e *Engine) overlay(lower, upper, work string, more ...string) *mount.VolumeOptions {
	// Without redirect_dir a directory of the lower tree cannot be renamed, but with the guest's help. Only root may
	// ask for it, or keep the overlay's marks in the attributes that it uses by default.
	marks := "redirect_dir=on"
	if e.info.has("rootless") {
		marks = "userxattr"
	}
	// With index, a mount would fail while the one before it is still being taken down.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,%s,index=off", lower, upper, work, marks)
	options = strings.Join(append([]string{options}, more...), ",")
	return &mount.VolumeOptions{NoCopy: true, Labels: e.labels(), DriverConfig: overlayDriver(options)}
}

func overlayDriver(options string) *mount.Driver {
	return &mount.Driver{
		Name: "local", Options: map[string]string{"type": "overlay", "device": "overlay", "o": options},
	}
}

// Release implements container.Engine.
func (e *Engine) Release(ctx context.Context, mounts []container.Mount) error {
	var problems []error
	for _, m := range mounts {
		if m.Kind == container.CacheLayer {
			problems = append(problems, e.removeCacheLayer(ctx, m.Source))
		} else if _, err := e.removeVolume(ctx, e.volumeOf(m)); err != nil {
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
