package workspace

import (
	"context"
	"errors"
	"maps"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// Held says where work is that exists only in a sandbox, so that another process can recover it. It has either Git or
// Copy, and is in a form for JSON.
type Held struct {
	Git  *HeldGit  `json:"git,omitempty"`
	Copy *HeldCopy `json:"copy,omitempty"`
	// Unmergeable are the paths that commands could not write, or that the sandbox was not given.
	Unmergeable []string `json:"unmergeable,omitempty"`
}

// HeldGit describes a git directory.
type HeldGit struct {
	// Name is the directory's in RootOptions.GitDirs.
	Name string `json:"name"`
	// Volume names the copy that commands wrote in the directory's place, on a remote engine.
	Volume string `json:"volume,omitempty"`
	// KeepOnly is set if the commits must move no ref.
	KeepOnly bool         `json:"keep_only,omitempty"`
	Base     gitsync.Base `json:"base"`
	// Fetched is set if commands wrote a copy on a worker, and the directory has what was fetched from there.
	Fetched *Fetched `json:"fetched,omitempty"`
}

// Fetched describes a git directory at a moment when the files that go with its commits had been fetched too.
type Fetched struct {
	Stamps gitsync.Stamps `json:"stamps"`
}

// HeldCopy describes a copy of the workspace.
type HeldCopy struct {
	Address volume.Address `json:"address"`
	// Base is the tree that its changes are counted from.
	Base string `json:"base"`
	// Synced is set if it stood for the user's directory, on a remote engine.
	Synced bool `json:"synced,omitempty"`
}

// HeldCommits describes the git directory that commands can write, or returns nil. On a worker that is what has been
// fetched of it, and the files must not lag behind that.
func (w *Workspace) HeldCommits() *Held {
	if w.git == nil || w.Kind() == mounts.ReadOnly {
		return nil
	}
	dir := w.git.dir
	git := &HeldGit{Name: filepath.Base(dir.Remote().Dir.Source), KeepOnly: w.git.keepOnly, Base: dir.Base()}
	if w.OnWorker() {
		git.Fetched = &Fetched{dir.Stamps()}
	} else if w.git.onEngine != nil {
		git.Volume = w.git.onEngine.Mount.Source
	}
	return &Held{Git: git, Unmergeable: w.Host.unmergeable()}
}

// GitIsOnlyOnWorker reports whether commands may have done something in git that has not been fetched from a worker.
func (w *Workspace) GitIsOnlyOnWorker() bool {
	return w.git != nil && w.OnWorker() && w.git.writes.unfetched()
}

// HeldChanges describes the copy if commands can write it, or returns nil. c may be nil.
func (c *Copy) HeldChanges() (*Held, error) {
	if c == nil || c.Kind() == mounts.ReadOnly || c.OnWorker() {
		return nil, nil
	}
	held := &HeldCopy{Address: c.volume.Address(), Base: c.base.String(), Synced: c.Kind() != mounts.Private}
	// The trees are on disk before the record that names them.
	return &Held{Copy: held, Unmergeable: c.Host.unmergeable()}, c.Host.Store.Sync()
}

// Copy returns the copy that the root agent works on, for a review or on a remote engine, or nil.
func (r *Root) Copy() *Copy {
	if r.sync != nil {
		return r.sync.copy
	}
	return r.review
}

// hostAsHeld returns the user's directory with the restrictions that a record's run had.
func (r *Root) hostAsHeld(record Held) *Host {
	host := *r.direct.Host
	host.unwritable = sorted.Union(host.unwritable, record.Unmergeable)
	return &host
}

// ReadHeld reads the copy that an earlier run held. It returns the change set, and the Host whose protected paths apply
// to it. The Root must have adopted that run's volumes, and is never prepared.
func (r *Root) ReadHeld(
	ctx context.Context, record Held, warn func(string),
) (host *Host, base, tree snapshot.Hash, err error) {
	host = r.hostAsHeld(record)
	held := &Copy{Workspace: &Workspace{Host: host}}
	if held.base, err = snapshot.ParseHash(record.Copy.Base); err != nil {
		return nil, base, tree, err
	}
	held.volume = &trackedVolume{site: r.direct.Site}
	if held.volume.Copy, err = r.direct.volumes.Reopen(record.Copy.Address, host.Store.TimesOf(held.base)); err != nil {
		return nil, base, tree, err
	}
	tree, err = held.Collect(ctx, warn)
	if err == nil && record.Copy.Synced {
		tree, err = (&Sync{host: held.Workspace, copy: held, warn: warn}).withoutProtected(tree)
	}
	return host, held.base, tree, err
}

// OpenHeld returns a workspace for ImportCommits, with the git directory that an earlier run held. It has no files:
// what commands have configured in that directory gets to see nothing that the user has written since.
func (r *Root) OpenHeld(ctx context.Context, record Held) (*Workspace, error) {
	held, site := record.Git, r.direct.Site
	repo := &repository{host: r.hostAsHeld(record), run: r.options.Run, ownMasks: r.options.OwnMasks}
	repo.remote = held.Volume != "" || site.OnWorker()
	dirs, err := r.options.GitDirs()
	if err != nil {
		return nil, err
	}
	if repo.real, err = gitsync.Open(repo.host.Location); err != nil {
		return nil, err
	} else if repo.real == nil {
		return nil, errors.New("the workspace has no git repository any more")
	}
	// They say where LFS objects go. The run that was held has given their warnings.
	if err := repo.loadSettings(ctx, func(string) {}); err != nil {
		return nil, err
	}
	path, git := filepath.Join(dirs, held.Name), &gitDir{repo: repo, site: site, keepOnly: held.KeepOnly}
	if git.dir, err = repo.real.Reopen(path, held.Base); err != nil {
		return nil, err
	}
	if held.Fetched != nil {
		// What was fetched later may be ahead of the user's files.
		git.fetched, git.keepOnly = true, git.keepOnly || !maps.Equal(held.Fetched.Stamps, git.dir.Stamps())
	}
	layout := r.direct.Layout
	switch {
	case held.Volume != "":
		layout, site.objects = layout.Remote(), site.volumes.Archive(objectsVolume)
		git.onEngine, err = site.volumes.ReopenSyncedDir(ctx, held.Volume, path)
	case repo.remote:
		git, err = git.sendTo(ctx, site, held.Name)
	}
	if err != nil {
		return nil, err
	}
	layout = git.mountIn(layout.WithoutFiles())
	return &Workspace{Layout: layout, Host: repo.host, Site: site, git: git}, nil
}
