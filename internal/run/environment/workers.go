package environment

import (
	"cmp"
	"context"
	"fmt"
)

// On a cluster the install runs on one worker, whose cache ends with it. The host keeps that cache for the others.

func (m *Maker) onWorker() bool { return m.Root.Files.Site().OnWorker() }

// blame returns the loss of the worker in place of an error of Images, which would end the run.
func (m *Maker) blame(ctx context.Context, err error) error {
	if err == nil || m.Worker == nil {
		return err
	}
	return cmp.Or(m.Worker.Check(ctx), err)
}

// cacheKey tells apart the clusters, images and users, which cannot use each other's installs.
func (m *Maker) cacheKey() string { return digest([]string{m.Images.Base()}) }

// cacheID is Images.CacheID for the workspace, whatever the engine.
func (m *Maker) cacheID(ctx context.Context) (string, error) {
	if !m.onWorker() {
		return m.Images.CacheID(ctx, m.workspace())
	} else if m.Root.Agent.Workspace.Host.HasKeptCache(m.cacheKey()) {
		return m.cacheKey(), nil
	}
	return "", nil
}

// keepCache follows an install.
func (m *Maker) keepCache(ctx context.Context) error {
	if !m.onWorker() {
		return nil
	}
	if err := m.Root.Agent.Workspace.KeepCache(ctx, m.installLayout().Cache(), m.cacheKey()); err != nil {
		return m.Executor.Life.SandboxFailed(ctx, fmt.Errorf("cannot keep what the install has left in $HOME for "+
			"other workers: %w; if it is too large, have the install remove its downloads", err))
	}
	return nil
}

// restoreCache takes the place of an install that an earlier run has done.
func (m *Maker) restoreCache(ctx context.Context) error {
	if !m.onWorker() {
		return nil
	}
	if err := m.Root.Files.Workspace().UseKeptCache(ctx, m.cacheKey()); err != nil {
		return m.Executor.Life.SandboxFailed(ctx, err)
	}
	return nil
}
