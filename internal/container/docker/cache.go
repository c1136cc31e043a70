package docker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	cerrdefs "github.com/containerd/errdefs"
	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// cacheName returns the name of the volume that is a workspace's cache.
func (e *Engine) cacheName(workspace string) string {
	key := fmt.Sprintf("%s\x00%d\x00%s", thisProcess().machine, e.setup.User.UID, workspace)
	return fmt.Sprintf("nestbox-cache-%.12x", sha256.Sum256([]byte(key)))
}

func (e *Engine) cacheLabels(workspace string) map[string]string {
	return map[string]string{labelCache: workspace, labelOwner: e.owner}
}

// cacheLayers holds a run's layers over caches. A layer is made for the first container that has it. That container
// also shows whether the engine can mount overlays, so that one which can pays for no probe.
type cacheLayers struct {
	// byName maps the Source of a mount to its *cacheLayer.
	byName sync.Map
	// overlaysFail is set once the engine is known to mount none.
	overlaysFail atomic.Bool
	// warned holds the warnings that have been given.
	warned sync.Map
}

// cacheLayer is an overlay over a cache, a copy of it, or an empty volume.
type cacheLayer struct {
	mu sync.Mutex
	// mount has no Target. It is the zero value until the layer is made.
	mount mount.Mount
	// volumes are all that were made for it, each after those that it needs.
	volumes []string
	// used is set once a container has started with it.
	used bool
}

func (l *cacheLayer) isOverlay() bool {
	return l.mount.VolumeOptions != nil && l.mount.VolumeOptions.DriverConfig != nil
}

// each calls do with the layer of each CacheLayer mount, locked, until it fails.
func (c *cacheLayers) each(mounts []container.Mount, do func(*cacheLayer, container.Mount) error) error {
	for _, m := range mounts {
		if m.Kind != container.CacheLayer {
			continue
		}
		found, _ := c.byName.LoadOrStore(m.Source, &cacheLayer{})
		l := found.(*cacheLayer)
		l.mu.Lock()
		err := do(l, m)
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cacheLayers) mounted(mounts []container.Mount) {
	_ = c.each(mounts, func(l *cacheLayer, _ container.Mount) error {
		l.used = true
		return nil
	})
}

// addCacheLayers adds the CacheLayer mounts to a container's configuration, and makes those that are new.
func (e *Engine) addCacheLayers(ctx context.Context, host *containertypes.HostConfig, mounts []container.Mount) error {
	return e.cacheLayers.each(mounts, func(l *cacheLayer, m container.Mount) (err error) {
		if l.mount.Source == "" {
			if l.mount, err = e.makeCacheLayer(ctx, l, m); err != nil {
				return fmt.Errorf("cannot make a layer over the cache: %w", err)
			}
		}
		out := l.mount
		out.Target, out.ReadOnly = m.Target, m.ReadOnly
		host.Mounts = append(host.Mounts, out)
		return nil
	})
}

func (e *Engine) makeCacheLayer(ctx context.Context, l *cacheLayer, m container.Mount) (mount.Mount, error) {
	newVolume := func(suffix string) mount.Mount {
		name := e.volumeName(m.Source + suffix)
		l.volumes = append(l.volumes, name)
		options := &mount.VolumeOptions{Labels: e.labels()}
		return mount.Mount{Type: mount.TypeVolume, Source: name, VolumeOptions: options}
	}
	cache, err := e.api.VolumeInspect(ctx, e.cacheName(m.CacheOf))
	if cerrdefs.IsNotFound(err) {
		return newVolume(""), nil
	} else if err != nil {
		return mount.Mount{}, err
	}
	if !e.setup.NoOverlays && !e.cacheLayers.overlaysFail.Load() && checkOverlayPath(cache.Mountpoint) == nil {
		upper, work, overlay := newVolume("-upper"), newVolume("-work"), newVolume("-overlay")
		upperDir, upperErr := e.createUsersVolume(ctx, upper)
		workDir, workErr := e.api.VolumeCreate(ctx, volume.CreateOptions{Name: work.Source, Labels: e.labels()})
		overlay.VolumeOptions = e.overlay(cache.Mountpoint, upperDir, workDir.Mountpoint, e.metacopy(m))
		if err := errors.Join(upperErr, workErr); err != nil {
			return mount.Mount{}, err
		}
		return overlay, nil
	}
	copied := newVolume("-copy")
	if err := e.copyCache(ctx, m.CacheOf, copied); err != nil {
		// Half a cache is worse than none: a tool would take a package for complete.
		e.warnOnce(fmt.Sprintf("agents with a cache of their own start with an empty one, "+
			"since the workspace's cannot be copied: %v", err))
		_, _ = e.removeVolume(ctx, copied.Source)
		return newVolume(""), nil
	}
	return copied, nil
}

// metacopy returns the option that spares the copying of a file whose time is all that changes. Go sets the time of
// every cache entry that it uses, which is about 100 MB for one test. But such a file cannot be read or replaced once
// the cache has lost it, and Go also removes old entries.
// The kernel allows it only to root.
func (e *Engine) metacopy(m container.Mount) string {
	if m.Interleaved || e.info.has("rootless") {
		return "metacopy=off"
	}
	return "metacopy=on"
}

// createUsersVolume creates a volume that belongs to the user of commands, and returns its path on the engine's
// machine. The root of an overlay has the owner of its upper directory.
func (e *Engine) createUsersVolume(ctx context.Context, v mount.Mount) (dir string, err error) {
	user, options := e.setup.User, volume.CreateOptions{Name: v.Source, Labels: e.labels()}
	if e.info.Podman {
		options.DriverOpts = e.ownedOnPodman()
	}
	created, err := e.api.VolumeCreate(ctx, options)
	if err != nil || e.info.Podman || user.UID == 0 {
		return created.Mountpoint, err
	}
	// Docker gives an empty volume the owner of the image's directory when it creates a container. That need not
	// start.
	config, host := e.configure(nil)
	v.Target = protocol.CopyDir
	host.Mounts = []mount.Mount{v}
	holder, err := e.api.ContainerCreate(ctx, config, host, nil, nil, "")
	if err != nil {
		return "", err
	}
	return created.Mountpoint, e.removeContainer(ctx, holder.ID)
}

func (e *Engine) removeCacheLayer(ctx context.Context, name string) error {
	found, made := e.cacheLayers.byName.LoadAndDelete(name)
	if !made {
		return nil
	}
	l := found.(*cacheLayer)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := len(l.volumes) - 1; i >= 0; i-- {
		// While a container holds the overlay, its directories must stay.
		if _, err := e.removeVolume(ctx, l.volumes[i]); err != nil {
			return err
		}
	}
	return nil
}
