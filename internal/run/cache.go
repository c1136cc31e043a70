package run

import (
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// LayerCache keeps what an agent writes to $HOME/.cache out of the workspace's cache, from its next command on. That
// goes for its services and for the subagents that share its workspace too. It does nothing to an agent that has a
// layer already. Call release when they have all ended.
func (e *Executor) LayerCache(a *Agent) (release func()) {
	if a.layout().Cache().Kind == container.CacheLayer {
		return func() {}
	}
	a.cancelPrewarmed(0)
	a.cacheLayer = a.ID
	layer, runner := a.layout().Cache(), e.RunnerOf(a)
	return func() { runner.Release([]container.Mount{layer}) }
}

// layout returns what the agent's commands see.
func (a *Agent) layout() *mounts.Layout {
	if a.cacheLayer != "" && a.Workspace.Kind() == mounts.Plain {
		return a.Workspace.WithCacheLayer(a.cacheLayer)
	}
	return a.Workspace.Layout
}
