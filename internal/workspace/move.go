package workspace

import (
	"cmp"
	"context"
	"fmt"
)

// Site returns where the root agent's workspace is.
func (r *Root) Site() *Site { return r.direct.Site }

// MoveTo makes the root agent's workspace anew on another site, with what was last fetched from the one that is lost.
// It reports whether commands have run there since. Nothing may be using the workspace.
func (r *Root) MoveTo(ctx context.Context, site *Site) (unfetched bool, err error) {
	if old := r.Copy(); old != nil {
		moved, err := old.movedTo(ctx, site)
		if err != nil {
			return false, fmt.Errorf("cannot make the workspace anew on another worker: %w", err)
		}
		unfetched = old.volume.writes.unfetched()
		if r.sync != nil {
			r.sync.copy, r.sync.heavy = moved, false
		} else {
			r.review = moved
		}
	}
	r.direct.Site = site
	return unfetched, nil
}

func (c *Copy) movedTo(ctx context.Context, site *Site) (_ *Copy, err error) {
	moved := &Workspace{Layout: c.Layout, Host: c.Host, Site: site, showLeftOut: c.showLeftOut}
	if c.git != nil {
		if moved.git, err = c.git.sendTo(ctx, site, c.git.name); err != nil {
			return nil, err
		}
		moved.Layout = moved.git.mountIn(moved.Layout)
	}
	tree, times := c.volume.known()
	files, err := site.newVolume(ctx, c.Host, tree, times, moved.OnWorkspace())
	if err != nil {
		return nil, err
	}
	moved.Layout, moved.files = moved.Synced(files.Mount), volumeFiles{files}
	return &Copy{Workspace: moved, volume: files, base: c.base}, nil
}

// Fetch brings the root agent's files and git directory to this machine, and merges nothing.
func (r *Root) Fetch(ctx context.Context) error {
	files := r.Copy()
	if files == nil {
		return nil
	}
	_, err := files.volume.Read(ctx)
	return cmp.Or(err, files.FetchGit(ctx))
}

// FetchGit brings what commands have done in git to this machine, where it outlasts a worker. It imports nothing.
func (w *Workspace) FetchGit(ctx context.Context) error { return w.git.pull(ctx) }

// HasNewCommits reports whether ImportCommits has anything to import, as of the last fetch.
func (w *Workspace) HasNewCommits() bool { return w.git != nil && w.git.dir.Changed() }
