package mounts

import "github.com/nestbox/nestbox/internal/container"

// Cache returns the mount of $HOME/.cache. Only a plain layout gets the workspace's cache itself. Every other has a
// layer over it, so that its commands start warm, and nobody else meets what they write.
func (l *Layout) Cache() container.Mount {
	const target = container.Home + "/.cache"
	root := l.workspace.Root
	if l.cacheLayer == "" {
		return container.Mount{Kind: container.Cache, Source: root, Target: target}
	}
	return container.Mount{
		Kind: container.CacheLayer, Source: l.cacheLayer + "-cache", Target: target,
		CacheOf: root, Interleaved: l.interleaved,
	}
}

// WithCacheLayer returns the layout with the named layer over the workspace's cache. A name that is new to the run
// gives a layer with no writes in it.
func (l *Layout) WithCacheLayer(name string) *Layout {
	layered := *l
	layered.cacheLayer = name
	return &layered
}
