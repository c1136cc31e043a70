package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// furniture is what each remote engine of a run needs besides its copies of the workspace and git's objects.
type furniture struct {
	mu sync.Mutex
	// mounts are the user's, as they were last read.
	mounts []copiedMount
	// cache, unless nil, holds what an install has left in the cache of a worker.
	cache *os.File
}

// furnished is how much of that one site has.
type furnished struct {
	mu     sync.Mutex
	mounts map[string]*volume.Mirror
	cache  *os.File
}

// furnish sends the site what it lacks of the furniture.
func (s *Site) furnish(ctx context.Context, host *Host) error {
	has := &s.furnished
	has.mu.Lock()
	defer has.mu.Unlock()
	host.furniture.mu.Lock()
	copied, cache := host.furniture.mounts, host.furniture.cache
	host.furniture.mu.Unlock()
	if has.mounts == nil {
		has.mounts = map[string]*volume.Mirror{}
	}
	for _, m := range copied {
		if has.mounts[m.Volume] == nil {
			has.mounts[m.Volume] = s.volumes.Mirror(m.Volume)
		}
		if err := s.retry(func() error { return has.mounts[m.Volume].Update(ctx, m.tree, m.times) }); err != nil {
			return fmt.Errorf("cannot copy --mount %s to the engine: %w", m.Source, err)
		}
	}
	if cache == has.cache {
		return nil
	}
	into := container.Mount{Kind: container.Cache, Source: host.Location.Root}
	err := s.retry(func() error { return s.volumes.Import(ctx, into, io.NewSectionReader(cache, 0, maxKeptCache)) })
	if err != nil {
		return fmt.Errorf("cannot give a worker what the install has left in $HOME: %w; "+
			"if that is damaged, --rebuild installs again", err)
	}
	has.cache = cache
	return nil
}

// refreshMounts reads the user's mounts, for an engine that gets copies, and brings the root's site up to date. Other
// sites follow with their next copy.
func (r *Root) refreshMounts(ctx context.Context) error {
	if len(r.copied) == 0 {
		return nil
	}
	host, site := r.direct.Host, r.direct.Site
	read := make([]copiedMount, len(r.copied))
	for i, m := range r.copied {
		var err error
		if read[i], err = host.readMount(ctx, m, site.volumes.MaxBytes); err != nil {
			return fmt.Errorf("--mount %s: %w", m.Source, err)
		}
	}
	host.furniture.mu.Lock()
	for i, earlier := range host.furniture.mounts {
		// A container that waits for its command would still have the old file.
		if earlier.File != "" {
			read[i] = earlier
		}
	}
	host.furniture.mounts = read
	host.furniture.mu.Unlock()
	return site.furnish(ctx, host)
}

func (f *furniture) close() {
	if f.cache != nil {
		_ = f.cache.Close()
	}
}

// copiesFor returns the layout that a site needs, and the user's mounts that it gets as copies.
func copiesFor(site *Site, layout *mounts.Layout) (*mounts.Layout, []mounts.Copied) {
	if !site.volumes.Remote {
		return layout, nil
	}
	return layout.WithCopiedMounts()
}
