package docker

import (
	"context"
	"errors"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/cachecopy"
	"github.com/nestbox/nestbox/internal/container/mountprobe"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// This file holds what is done where an overlay over a cache cannot be mounted.

// copyTimeout bounds the copying of a cache.
const copyTimeout = 5 * time.Minute

func (e *Engine) copyCache(ctx context.Context, workspace string, into mount.Mount) error {
	from := container.Mount{Kind: container.Cache, Source: workspace, Target: protocol.LayerDir, ReadOnly: true}
	config, host := e.configure([]container.Mount{from})
	into.Target = protocol.CopyDir
	host.Mounts = append(host.Mounts, into)
	config.Entrypoint = []string{protocol.GuestPath, protocol.ModeCache, from.Target, into.Target}
	var report cachecopy.Report
	if err := e.runHelper(ctx, config, host, copyTimeout, &report); err != nil || report.Problem == "" {
		return err
	}
	return errors.New(report.Problem)
}

// repairCacheLayers follows a failed start. It reports whether an overlay may have been the cause, so that another
// start is worth trying.
func (e *Engine) repairCacheLayers(ctx context.Context, mounts []container.Mount) (repaired bool) {
	_ = e.cacheLayers.each(mounts, func(l *cacheLayer, m container.Mount) error {
		if !l.isOverlay() {
			// Another start may have given up the overlay that this one had.
			repaired = repaired || e.cacheLayers.overlaysFail.Load()
			return nil
		}
		// The engine does not know that the overlay needs the cache, and lets `nestbox clean --cache` remove it.
		name := e.cacheName(m.CacheOf)
		if _, err := e.api.VolumeInspect(ctx, name); cerrdefs.IsNotFound(err) {
			_, err := e.api.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: e.cacheLabels(m.CacheOf)})
			repaired = err == nil
		} else if !l.used && e.overlaysFail(ctx, l.mount) {
			l.mount, repaired = mount.Mount{}, true
		}
		return nil
	})
	return repaired
}

// overlaysFail reports whether a container with nothing but the overlay fails too.
func (e *Engine) overlaysFail(ctx context.Context, overlay mount.Mount) bool {
	if e.cacheLayers.overlaysFail.Load() {
		return true
	}
	config, host := e.configure(nil)
	overlay.Target = protocol.CopyDir
	host.Mounts = append(host.Mounts, overlay)
	config.Entrypoint = []string{protocol.GuestPath, protocol.ModeProbe, overlay.Target}
	if e.runHelper(ctx, config, host, removeTimeout, &mountprobe.Report{}) == nil {
		return false
	}
	e.cacheLayers.overlaysFail.Store(true)
	return true
}

func (e *Engine) warnOnce(text string) {
	if _, given := e.cacheLayers.warned.LoadOrStore(text, true); !given && e.setup.Warn != nil {
		e.setup.Warn(text)
	}
}
