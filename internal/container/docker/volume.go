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

// locateLayers finds where the engine keeps the volumes that the mounts' overlays are made of, and their files.
func (e *Engine) locateLayers(ctx context.Context, mounts []container.Mount) error {
	for _, m := range mounts {
		layer, _, _ := strings.Cut(m.Source, "/")
		if _, known := e.layers.Load(layer); m.Kind != container.Overlay && m.File == "" || known {
			continue
		}
		found, err := e.api.VolumeInspect(ctx, e.volumeName(layer))
		if err != nil {
			return err
		}
		if err := checkOverlayPath(found.Mountpoint); err != nil {
			return err
		}
		e.layers.Store(layer, found.Mountpoint)
	}
	return nil
}

func checkOverlayPath(path string) error {
	if path == "" || strings.ContainsAny(path, ",:") {
		return fmt.Errorf("an overlay cannot have the path %q", path)
	}
	return nil
}

func (e *Engine) overlayOptions(source string) *mount.VolumeOptions {
	layer, slot, _ := strings.Cut(source, "/")
	found, _ := e.layers.Load(layer)
	dir, _ := found.(string)
	return e.overlay(dir+"/lower", dir+"/"+slot+"/upper", dir+"/"+slot+"/work")
}

// overlay returns the options of a volume that is an overlay of directories on the engine's machine.
func (e *Engine) overlay(lower, upper, work string, more ...string) *mount.VolumeOptions {
	// Without redirect_dir a directory of the lower tree cannot be renamed, and mv copies it. But only root may ask for
	// that, or keep the overlay's marks in the attributes that it uses by default.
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
		} else if _, err := e.removeVolume(ctx, e.volumeName(m.Source)); err != nil {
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
