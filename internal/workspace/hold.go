package workspace

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/pending"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// HoldCommits records where an agent's git directory is, if it can write one, so that it outlasts the run until it is
// dropped.
func (w *Workspace) HoldCommits(in *pending.Dir, agent string) error {
	if w.git == nil || w.Kind() == mounts.ReadOnly {
		return nil
	}
	dir := w.git.dir
	git := &pending.Git{Name: filepath.Base(dir.Remote().Dir.Source), KeepOnly: w.git.keepOnly, Base: dir.Base()}
	if w.git.onEngine != nil {
		git.Volume = w.git.onEngine.Mount.Source
	}
	record := pending.Record{Git: git, Unmergeable: w.Host.unmergeable()}
	return in.Hold(pending.CommitsOf(agent), record)
}

// HoldChanges is HoldCommits for the copy's files. c may be nil.
func (c *Copy) HoldChanges(in *pending.Dir, agent string) error {
	if c == nil || c.Kind() == mounts.ReadOnly {
		return nil
	}
	// The trees are on disk before the record that names them.
	if err := c.Host.Store.Sync(); err != nil {
		return err
	}
	held := &pending.Copy{Address: c.volume.Address(), Base: c.base.String(), Synced: c.Kind() != mounts.Private}
	record := pending.Record{Copy: held, Unmergeable: c.Host.unmergeable()}
	return in.Hold(pending.ChangesOf(agent), record)
}

// Copy returns the copy that the root agent works on, for a review or on a remote engine, or nil.
func (r *Root) Copy() *Copy {
	if r.sync != nil {
		return r.sync.copy
	}
	return r.review
}

// hostAsHeld returns the user's directory with the restrictions that a record's run had.
func (r *Root) hostAsHeld(record pending.Record) *Host {
	host := *r.direct.Host
	host.unwritable = union(host.unwritable, record.Unmergeable)
	return &host
}

// ReadHeld reads the copy that an earlier run held. It returns the change set, and the Host whose protected paths apply
// to it. The Root must have adopted that run's volumes, and is never prepared.
func (r *Root) ReadHeld(
	ctx context.Context, record pending.Record, warn func(string),
) (host *Host, base, tree snapshot.Hash, err error) {
	host = r.hostAsHeld(record)
	held := &Copy{Workspace: &Workspace{Host: host}}
	if held.base, err = snapshot.ParseHash(record.Copy.Base); err != nil {
		return nil, base, tree, err
	}
	if held.volume, err = r.direct.volumes.Reopen(record.Copy.Address, host.Store.TimesOf(held.base)); err != nil {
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
func (r *Root) OpenHeld(ctx context.Context, record pending.Record) (*Workspace, error) {
	held, volumes := record.Git, r.direct.volumes
	repo := &repository{host: r.hostAsHeld(record), volumes: volumes, run: r.options.Run, remote: held.Volume != ""}
	dirs, err := r.options.Pending.GitDirs()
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
	path, git := filepath.Join(dirs, held.Name), &gitDir{repo: repo, keepOnly: held.KeepOnly}
	if git.dir, err = repo.real.Reopen(path, held.Base); err != nil {
		return nil, err
	}
	layout := r.direct.Layout
	if repo.remote {
		layout, repo.objects = layout.Remote(), volumes.Archive(objectsVolume)
		if git.onEngine, err = volumes.ReopenSyncedDir(ctx, held.Volume, path); err != nil {
			return nil, err
		}
	}
	layout = git.mountIn(layout.WithoutFiles())
	return &Workspace{Layout: layout, Host: repo.host, volumes: volumes, git: git}, nil
}
